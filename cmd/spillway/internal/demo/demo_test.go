package demo

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/config"
)

func TestDemoShowsLimitsBreakersAndEdits(t *testing.T) {
	tmp := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, tmp)
	}
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) {
		go func() {
			time.Sleep(500 * time.Millisecond)
			for _, limit := range []string{"qps: 20", "qps: 60", "qps: lots"} {
				paths, _ := filepath.Glob(filepath.Join(tmp, "*", "rules.yaml"))
				if err := os.WriteFile(paths[0], bytes.Replace(firstRules, []byte("qps: 20"), []byte(limit), 1), 0o600); err != nil {
					t.Error(err)
				}
				time.Sleep(5 * time.Second)
			}
		}()
		if err := Run(t.Context(), &out, config.Settings{}, 16*time.Second); err != nil {
			t.Error(err)
		}
	})

	rest := out.String()
	for _, want := range []string{
		regexp.QuoteMeta(tmp) + `.*rules.yaml`,
		`1s  checkout: passed 20 +blocked 80 +payments: failed 0 +fallback 0 +breaker closed`,
		`closed -> open`,
		`4s .* fallback 20 +breaker open`,
		`half-open -> closed`,
		`checkout: qps 60`,
		`8s  checkout: passed 60 +blocked 40`,
		`rules refused.*\n.*rules.yaml:5:10: .*"lots"`,
		`16s  checkout: passed 60 `,
	} {
		at := regexp.MustCompile(want).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("no %q at its place in:\n%s", want, &out)
		}
		rest = rest[at[1]:]
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
