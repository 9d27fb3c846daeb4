package rules

import (
	"fmt"
	"strings"

	"github.com/spillway-go/spillway/internal/doctree"
)

// A role is the part that a field plays in its rule.
type role uint8

const (
	identity role = iota // says which rule this is, not what it does
	grade                // a flow rule has exactly one
	trigger              // opens a breaker
	tuning               // adjusts a grade or a trigger, and means nothing without
	action               // has an effect by itself
)

// A field is one row in the table of a kind of rule. The rows drive reading,
// validation, writing, String and the JSON Schema.
type field[R any] struct {
	name  string
	role  role
	shape shape
	doc   string

	// read checks a document's value and stores it in the rule.
	read func(*R, *doctree.Node) error
	// check reports whether the rule has the field, and what is wrong with it.
	check func(*R) (bool, error)
	// write returns the field's value, if the rule has one.
	write func(*R) (doctree.Node, bool)
}

// newField returns a field of type t that is reached through get and set.
func newField[R, T any](name string, role role, t valueType[T], get func(*R) (T, bool), set func(*R, T), doc string) field[R] {
	return field[R]{
		name: name, role: role, shape: t.shape, doc: doc,
		read: func(rule *R, n *doctree.Node) error {
			n, err := t.scalar(n)
			if err != nil {
				return err
			}
			value, err := t.parse(n.Text)
			if err == nil {
				set(rule, value)
				err = t.check(value)
			}
			if err != nil {
				return badValue(role, n.Text, err)
			}
			return nil
		},
		check: func(rule *R) (bool, error) {
			value, ok := get(rule)
			if !ok {
				return false, nil
			}
			if err := t.check(value); err != nil {
				return true, badValue(role, t.format(value), err)
			}
			return true, nil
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
	return newField(name, role, t, get, func(rule *R, value T) { *member(rule) = value }, doc)
}

func badValue(role role, text string, err error) error {
	// Elsewhere -1 often means unlimited, and the nearest valid limit is the opposite.
	if role == grade && strings.HasPrefix(text, "-") {
		err = fmt.Errorf("%w, or remove the rule for no limit (0 blocks every call)", err)
	}
	return fmt.Errorf("%s %w", doctree.Quote(text), err)
}

func nameField[R any](member func(*R) *string) field[R] {
	return structField("name", identity, nameType, member,
		"Shown in errors, logs and metrics, and unique among all rules in force. By default it is derived from what the rule says.")
}

func resourceField[R any](member func(*R) *string) field[R] {
	return structField("resource", identity, resourceType, member,
		`The exact name that calls give to Entry. Write a star as \*.`)
}
