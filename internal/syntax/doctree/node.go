// Package doctree reads YAML and JSON into one kind of tree that keeps every
// value's text and position, and writes such a tree in either format.
package doctree

import (
	"fmt"
	"strconv"
)

// A Kind is the type of a [Node].
type Kind uint8

// The kinds. What a scalar means is left to the caller, because YAML's own
// typing would read 010 as 8 and 1.10 as 1.1.
const (
	Null    Kind = iota
	String       // any text
	Literal      // a number or a boolean, as it was spelled
	List
	Map
	Tagged // a value under a YAML tag that changes its meaning; Text is the tag
)

// String names the kind in a message that must not quote a value.
func (k Kind) String() string {
	switch k {
	case Null:
		return "nothing"
	case List:
		return "a list"
	case Map:
		return "a map"
	case Tagged:
		return "a YAML tag"
	default:
		return "a single value"
	}
}

// A Node is one value of a document. An alias shares the Items of its anchor,
// so a tree may be cyclic, or far larger than its text: see [Node.CheckSize].
type Node struct {
	Text string
	// Items are the elements of a List, or the keys and values of a Map in turn.
	Items []Node
	// Line and Column count from 1. Columns count characters.
	Line, Column int32
	Kind         Kind

	isMergeKey bool
}

// IsScalar reports whether n is a String or a Literal.
func (n *Node) IsScalar() bool { return n.Kind == String || n.Kind == Literal }

// Describe names n in a message, briefly whatever its size.
func (n *Node) Describe() string {
	switch {
	case n.IsScalar():
		return Quote(n.Text)
	case n.Kind == Tagged:
		return "the YAML tag " + Quote(n.Text)
	}
	return n.Kind.String()
}

// Quote quotes a document's text for a message: on one line, with invisible
// characters shown, and cut short if it is long.
func Quote(text string) string {
	return strconv.Quote(clip(text, 60))
}

func clip(text string, characters int) string {
	for i := range text {
		characters--
		if characters < 0 {
			return text[:i] + "..."
		}
	}
	return text
}

// An Error is a reason why a document cannot be read, and where it lies.
type Error struct {
	Line, Column int32
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message)
}

func (n *Node) errorf(format string, args ...any) error {
	return &Error{n.Line, n.Column, fmt.Sprintf(format, args...)}
}
