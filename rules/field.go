package rules

import (
	"fmt"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

// A role is the part that a field plays in its rule.
type role uint8

const (
	identity role = iota // says which rule this is, not what it does
	grade                // a flow or access rule has exactly one
	trigger              // opens a breaker
	tuning               // adjusts a grade or a trigger, and means nothing without
	action               // has an effect by itself
	option               // goes with any of these
)

// A field is one row in the table of a kind of rule. The rows drive reading,
// validation, writing, String and the JSON Schema.
type field[R any] struct {
	name  string
	role  role
	shape shape
	doc   string

	// read stores a document's value in the rule, and reports its faults.
	read func(*R, *doctree.Node, verdict)
	// check reports the faults of the value, and returns whether the rule has one.
	check func(*R, verdict) bool
	// write returns the field's value, if the rule has one.
	write func(*R) (doctree.Node, bool)
	// has, if set, is a quick way to tell that a rule lacks the field, as most do.
	has func(*R) bool
	// describe, for a list or a map, returns the value for String, or "" for none.
	describe func(rule *R, showKeys bool) string
	// private is set if the field holds attribute values.
	private bool

	// parse and fault are read and check for a single value. Their errors
	// finish a sentence that starts with the value.
	parse func(*R, string) error
	fault func(*R) error
}

// newField returns a field of type t that is reached through get and set.
func newField[R, T any](name string, role role, t valueType[T], get func(*R) (T, bool), set func(*R, T), doc string) field[R] {
	parse := func(rule *R, text string) error {
		value, err := t.parse(text)
		if err != nil {
			return err
		}
		set(rule, value)
		return t.check(value)
	}
	return field[R]{
		name: name, role: role, shape: t.shape, doc: doc, parse: parse,
		has: func(rule *R) bool { _, ok := get(rule); return ok },
		fault: func(rule *R) error {
			if value, ok := get(rule); ok {
				return t.check(value)
			}
			return nil
		},
		read: func(rule *R, n *doctree.Node, v verdict) {
			if !n.IsScalar() {
				v.refuse(n, t.shape.notScalar(n))
			} else if err := parse(rule, n.Text); err != nil {
				v.refuse(n, badValue(role, n.Text, err))
			}
		},
		check: func(rule *R, v verdict) bool {
			value, ok := get(rule)
			if !ok {
				return false
			}
			if err := t.check(value); err != nil {
				v.refuse(nil, badValue(role, t.format(value), err))
			}
			return true
		},
		write: func(rule *R) (doctree.Node, bool) {
			value, ok := get(rule)
			if !ok {
				return doctree.Node{}, false
			}
			return doctree.Node{Kind: t.shape.kind(), Text: t.format(value)}, true
		},
	}
}

// structField returns a field that is one member of R, and absent when that is
// zero. So t must refuse a zero that would mean anything else in a document.
func structField[R any, T comparable](name string, role role, t valueType[T], member func(*R) *T, doc string) field[R] {
	get := func(rule *R) (T, bool) {
		var zero T
		value := *member(rule)
		return value, value != zero
	}
	f := newField(name, role, t, get, func(rule *R, value T) { *member(rule) = value }, doc)
	f.has = func(rule *R) bool { // as get says, with one call less
		var zero T
		return *member(rule) != zero
	}
	return f
}

func badValue(role role, text string, err error) error {
	// Elsewhere -1 often means unlimited, and the nearest valid limit is the opposite.
	if role == grade && strings.HasPrefix(text, "-") {
		err = fmt.Errorf("%w, or remove the rule for no limit (0 blocks every call)", err)
	}
	return fmt.Errorf("%s %w", doctree.Quote(text), err)
}

// writeFields returns as a map those of fields that the rule has.
func writeFields[R any](fields []field[R], rule *R) doctree.Node {
	n := doctree.Node{Kind: doctree.Map}
	for i := range fields {
		if value, ok := fields[i].write(rule); ok {
			n.Items = append(n.Items, textNode(fields[i].name), value)
		}
	}
	return n
}
