package main

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/spillway-go/spillway/rules"
)

func FuzzCheckPrintsWhatTheEncoderWould(f *testing.F) {
	for _, name := range []string{
		"", "GET /users/{id}", "404", "1e3", "null", "true", "yes", "2026-01-02", "<<", "a: b", "a:b", "a #b", "- a",
		"---", "{a}", "%a", `"'`, `\*`, "é😀", strings.Repeat("long, ", 50) + "name",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		set := rules.Set{
			Flow:     []rules.Flow{{Name: name, Resource: name, Limit: rules.QPS(0.5)}, {Resource: "b", Limit: rules.Concurrency(1)}},
			Degrade:  []rules.Degrade{{Resource: name, ErrorRatio: 0.5, SwitchedOff: true}},
			Access:   []rules.Access{{Resources: []string{name, "*"}, Deny: rules.Match{"a": {name}, "b": {name, "c"}}}},
			Priority: []rules.Priority{{Resource: name, Level: rules.Low}},
		}
		set.Flow[0].Per, set.Flow[0].Algorithm = []string{"user"}, rules.TokenBucket
		set.Flow[0].Overrides = map[string]rules.Limit{name: rules.QPS(2), "z": rules.QPS(1).WithBurst(3)}
		if set.Validate() != nil {
			set = rules.Set{}
		}
		tree, err := treeOf(set)
		if err != nil {
			t.Fatal(err)
		}
		var got, want strings.Builder
		encoder := yaml.NewEncoder(&want)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(tree.YAML()), encoder.Close(), printYAML(&got, []checkedFile{{"a", set}})); err != nil {
			t.Fatal(err)
		}
		_, document, _ := strings.Cut(got.String(), "\n")
		if diff := cmp.Diff(want.String(), document); diff != "" {
			t.Errorf("documents differ (-want +got):\n%s", diff)
		}
	})
}

func TestCheckPrintsARuleInLittleMemory(t *testing.T) {
	const count = 5000
	set := rules.Set{Flow: slices.Repeat([]rules.Flow{{Resource: "a", Limit: rules.QPS(1)}}, count)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := printYAML(io.Discard, []checkedFile{{"a", set}}); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if perRule := (after.TotalAlloc - before.TotalAlloc) / count; perRule > 5000 {
		t.Errorf("allocated %d bytes for each rule", perRule)
	}
}
