package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

// A listType is how a field that takes one text, or a list of them, is read and
// checked.
type listType struct {
	example string
	// check's error finishes a sentence that starts with the text.
	check func(*pattern.Checker, string) error
	// secret keeps the texts out of every message.
	secret bool
}

// read returns the texts under n, and reports their faults.
func (t listType) read(n *doctree.Node, v verdict) []string {
	if n.Kind != doctree.List {
		return []string{t.readOne(n, v)}
	}
	if len(n.Items) == 0 {
		v.refuse(n, t.errEmpty())
	}
	list := make([]string, len(n.Items))
	for i := range n.Items {
		list[i] = t.readOne(&n.Items[i], v)
	}
	return list
}

func (t listType) readOne(n *doctree.Node, v verdict) string {
	if !n.IsScalar() {
		v.refuse(n, notText(n, t.example))
		return ""
	}
	v.refuse(n, t.fault(n.Text, v))
	// The copy keeps a rule from holding its whole document in memory.
	return strings.Clone(n.Text)
}

// fault returns what is wrong with one text, as a whole sentence.
func (t listType) fault(text string, v verdict) error {
	switch err := t.check(&v.report.patterns, text); {
	case err == nil:
		return nil
	case t.secret:
		return fmt.Errorf("a value %w", err)
	default:
		return fmt.Errorf("%s %w", doctree.Quote(text), err)
	}
}

func (t listType) errEmpty() error {
	return fmt.Errorf("the list is empty; add a value such as %s, or remove it", t.example)
}

// notText explains a node that stands where text should, without quoting it.
func notText(n *doctree.Node, example string) error {
	switch n.Kind {
	case doctree.Null:
		return fmt.Errorf("has no value; write one such as %s, and put null or a leading # in quotes", example)
	case doctree.Map:
		return errors.New(`takes text here, not a map; put a value in quotes if it has ": " in it, ends with a colon or starts with {`)
	case doctree.Tagged:
		return errors.New("takes text here, not a YAML tag; put a value that starts with ! in quotes")
	default:
		return errors.New("takes text here, not a list; remove the brackets, or put a value in quotes if it starts with [")
	}
}

func textNode(text string) doctree.Node { return doctree.Node{Kind: doctree.String, Text: text} }

// listNode writes a list, or just its item if it has only one.
func listNode(list []string) doctree.Node {
	if len(list) == 1 {
		return textNode(list[0])
	}
	n := doctree.Node{Kind: doctree.List, Items: make([]doctree.Node, len(list))}
	for i, text := range list {
		n.Items[i] = textNode(text)
	}
	return n
}

var resourceList = listType{example: "checkout", check: checkPattern}

func resourceField[R any](of func(*R) scope) field[R] {
	return field[R]{
		name: "resource", role: identity, shape: shape{form: formList},
		doc: `The name that calls give to Entry, a pattern, or a list of them. * stands for any run of characters, \* for a star; regex:EXPR must match the whole name.`,
		read: func(rule *R, n *doctree.Node, v verdict) {
			s := of(rule)
			if n.Kind != doctree.List {
				*s.resource = resourceList.readOne(n, v)
			} else if list := resourceList.read(n, v); len(list) == 1 {
				*s.resource = list[0]
			} else {
				*s.resources = list
			}
		},
		check: func(rule *R, v verdict) bool {
			s := of(rule)
			if *s.resource == "" {
				for _, resource := range *s.resources {
					v.refuse(nil, resourceList.fault(resource, v))
				}
				return len(*s.resources) > 0
			}
			if len(*s.resources) > 0 {
				v.refuse(nil, errors.New("both Resource and Resources are set; list them all in Resources"))
			}
			v.refuse(nil, resourceList.fault(*s.resource, v))
			return true
		},
		write: func(rule *R) (doctree.Node, bool) {
			s := of(rule)
			if *s.resource != "" {
				return textNode(*s.resource), true
			}
			return listNode(*s.resources), len(*s.resources) > 0
		},
	}
}

const maxPer = 16

var attributeList = listType{example: "user", check: func(_ *pattern.Checker, name string) error { return checkAttribute(name) }}

func perField[R any](of func(*R) keying) field[R] {
	checkCount := func(per []string) error {
		if len(per) > maxPer {
			return fmt.Errorf("has %d attributes; keep at most %d", len(per), maxPer)
		}
		return nil
	}
	return field[R]{
		name: "per", role: option, shape: shape{form: formList, max: maxPer},
		doc: "An attribute or a list of them: the rule keeps one state for each value. Calls that lack it share one state.",
		read: func(rule *R, n *doctree.Node, v verdict) {
			per := attributeList.read(n, v)
			v.refuse(n, checkCount(per))
			*of(rule).per = per
		},
		check: func(rule *R, v verdict) bool {
			per := *of(rule).per
			for _, attribute := range per {
				v.refuse(nil, attributeList.fault(attribute, v))
			}
			v.refuse(nil, checkCount(per))
			return len(per) > 0
		},
		write: func(rule *R) (doctree.Node, bool) {
			if per := *of(rule).per; len(per) > 0 {
				return listNode(per), true
			}
			return doctree.Node{}, false
		},
		describe: func(rule *R, _ bool) string { return joinWith(*of(rule).per, ",", quoteUnlessPlain) },
	}
}

// isSingle reports whether per names a single attribute, perhaps more than once.
func isSingle(per []string) bool {
	return len(per) > 0 && !slices.ContainsFunc(per, func(a string) bool { return canonicalAttribute(a) != canonicalAttribute(per[0]) })
}
