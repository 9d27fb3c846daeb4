package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

// A secretMap is how a map that holds attribute values is read and checked. No
// message quotes anything from it: a slip of a comma or a colon turns a value
// into a key, or the reverse.
type secretMap struct {
	key     string // what a key is, for messages
	example string // of an entry
	// checkKey's error finishes a sentence that starts with the key.
	checkKey func(string) error
	// canonical is equal for the keys that mean the same.
	canonical func(string) string
}

// read reports the faults of the map n and of its keys, and calls store for
// each entry that holds.
func (m secretMap) read(n *doctree.Node, v verdict, store func(key string, value *doctree.Node)) {
	switch {
	case n.Kind == doctree.Null:
		v.refuse(n, fmt.Errorf("has no value; indent entries such as %s under it, or remove the field", m.example))
		return
	case n.Kind != doctree.Map:
		v.refuse(n, fmt.Errorf("takes a map, not %s; write one such as {%s}", n.Kind, m.example))
		return
	}
	seen := make(map[string]doctree.Entry, len(n.Items)/2)
	empty := true
	err := n.Entries(func(e doctree.Entry) bool {
		empty = false
		if err := m.entryFault(e); err != nil {
			v.refuse(e.Key, err)
			return !v.report.full()
		}
		key := m.canonical(e.Key.Text)
		if first, repeated := seen[key]; !repeated {
			seen[key] = e
			store(strings.Clone(e.Key.Text), e.Value)
		} else if first.Layer == e.Layer {
			v.refuse(e.Key, fmt.Errorf("%s is repeated from line %d; keep one", m.key, first.Key.Line))
		}
		return !v.report.full()
	})
	if e, ok := errors.AsType[*doctree.Error](err); ok {
		v.refuse(&doctree.Node{Line: e.Line, Column: e.Column}, errors.New(e.Message))
	} else if empty {
		v.refuse(n, fmt.Errorf("is empty; add an entry such as %s, or remove the field", m.example))
	}
}

func (m secretMap) entryFault(e doctree.Entry) error {
	switch {
	case !e.Key.IsScalar():
		return errors.New(m.key + " must be text; put it in quotes")
	case e.Value.Kind == doctree.Null:
		return fmt.Errorf("%s has no value; write as in %s, with a space after the colon, a list in [ ], and null in quotes", m.key, m.example)
	}
	return m.keyFault(e.Key.Text)
}

func (m secretMap) keyFault(key string) error {
	if err := m.checkKey(key); err != nil {
		return fmt.Errorf("%s %w", m.key, err)
	}
	return nil
}

// keyChecker returns a function that finds the fault of each key of a map
// written in Go.
func (m secretMap) keyChecker() func(key string) error {
	seen := make(map[string]bool)
	return func(key string) error {
		canonical := m.canonical(key)
		if seen[canonical] {
			return errors.New(m.key + " is repeated in another spelling; keep one")
		}
		seen[canonical] = true
		return m.keyFault(key)
	}
}

func sortedKeys[V any](m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}

// mapNode writes m with its keys in order, and reports whether it has any.
func mapNode[V any](m map[string]V, write func(V) doctree.Node) (doctree.Node, bool) {
	n := doctree.Node{Kind: doctree.Map}
	for _, key := range sortedKeys(m) {
		n.Items = append(n.Items, textNode(key), write(m[key]))
	}
	return n, len(m) > 0
}
