package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

func manual(t *testing.T) string {
	t.Helper()
	return strings.ReplaceAll(check.ReadFile(t, "../docs/settings.md"), "\r\n", "\n")
}

func TestManualListsEverySetting(t *testing.T) {
	var want strings.Builder
	want.WriteString("|---|---|---|---|\n| | `SPILLWAY_CONFIG` | `--config` | The settings file |\n")
	flags := Flags()
	for _, s := range new(Settings).table() {
		flag := "None"
		if flags.Lookup(s.Flag()) != nil {
			flag = "`--" + s.Flag() + "`"
		}
		meaning := placeholder.ReplaceAllStringFunc(s.Usage, func(word string) string {
			if word = strings.Trim(word, "`"); word == "URL" {
				return word
			}
			return strings.ToLower(word)
		})
		fmt.Fprintf(&want, "| `%s` | `%s` | %s | %s |\n", s.Key, s.Variable(), flag, strings.ToUpper(meaning[:1])+meaning[1:])
	}
	if !strings.Contains(manual(t), want.String()+"\n") {
		t.Errorf("the table should be:\n%s", &want)
	}
}

var placeholder = regexp.MustCompile("`[A-Z]+`")

// Settings are fenced as yml, since each yaml block of the manual is checked as rules.
func TestManualsSettingsFileLoads(t *testing.T) {
	_, rest, _ := strings.Cut(manual(t), "```yml\n")
	file, _, _ := strings.Cut(rest, "```")
	t.Chdir(t.TempDir())
	if err := os.WriteFile("spillway.yaml", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if s, err := Load(nil); err != nil || len(s.Etcd.Endpoints) == 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}
