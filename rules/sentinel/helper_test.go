package sentinel_test

import (
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
	"github.com/spillway-go/spillway/rules/sentinel"
)

// document reads a heading such as "go flow", "java" or "flow".
func document(as, text string) sentinel.Document {
	d := sentinel.Document{Name: "f.json", Data: []byte(text)}
	for word := range strings.FieldsSeq(as) {
		if word == "go" || word == "java" {
			d.Dialect = sentinel.Dialect(word)
		} else {
			d.Kind = sentinel.Kind(word)
		}
	}
	return d
}

// read returns the rules of documents, and their notes one a line.
func read(t *testing.T, documents ...sentinel.Document) (rules.Set, string) {
	t.Helper()
	set, notes, err := sentinel.Read(documents...)
	if err != nil {
		t.Fatal(err)
	}
	var lines strings.Builder
	for _, note := range notes {
		lines.WriteString(note.String() + "\n")
	}
	return set, lines.String()
}

func marshal(t *testing.T, set rules.Set) string {
	t.Helper()
	data, err := set.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// checkRules compares set with a rule document, field for field.
func checkRules(t *testing.T, set rules.Set, document string) {
	t.Helper()
	want := rig.Parse(t, document)
	if got, want := marshal(t, set), marshal(t, want); got != want {
		t.Errorf("rules:\n got %s\nwant %s", got, want)
	}
}

func checkRefused(t *testing.T, want string, documents ...sentinel.Document) {
	t.Helper()
	set, _, err := sentinel.Read(documents...)
	if err == nil {
		t.Fatalf("read as %s, want an error with %q", marshal(t, set), want)
	}
	if !strings.Contains(err.Error(), want) {
		t.Errorf("error:\n got %v\nwant %s", err, want)
	}
}
