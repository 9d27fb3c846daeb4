package doctree

import (
	"encoding/json"
	"slices"
	"strings"
)

// A jsonReader places the values of a text that encoding/json has found valid,
// so it checks no syntax itself.
type jsonReader struct {
	text    string
	offset  int
	cursor  cursor
	entries int
	open    []Node // the items so far of every unfinished list and map
}

// ReadValidJSON returns the tree of a list or map that is known to be valid JSON.
func ReadValidJSON(text string) (*Node, error) {
	r := jsonReader{text: text}
	root, err := r.value()
	if err != nil {
		return nil, err
	}
	return &root, nil
}

// peek moves to the next value or closing bracket and returns its first byte.
func (r *jsonReader) peek() byte {
	for isJSONSeparator(r.text[r.offset]) {
		r.offset++
	}
	return r.text[r.offset]
}

func isJSONSeparator(b byte) bool { return b <= ' ' || b == ',' || b == ':' }

func isJSONCloser(b byte) bool { return b == ']' || b == '}' }

func (r *jsonReader) value() (n Node, err error) {
	first := r.peek()
	n.Line, n.Column = r.cursor.moveTo(r.text, r.offset)
	switch first {
	case '{':
		n.Kind = Map
		n.Items, err = r.items(Map)
	case '[':
		n.Kind = List
		n.Items, err = r.items(List)
	case '"':
		n.Kind = String
		n.Text, err = r.quoted()
	default:
		n.Text = r.literal()
		if first != 'n' {
			n.Kind = Literal
		}
	}
	return n, err
}

func (r *jsonReader) items(of Kind) ([]Node, error) {
	r.offset++
	base := len(r.open)
	for !isJSONCloser(r.peek()) {
		if of == List || (len(r.open)-base)%2 == 0 {
			r.entries++
			if r.entries > maxEntries {
				return nil, ErrTooManyEntries
			}
		}
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		if len(r.open) == cap(r.open) {
			// Left to append, a long list grows by a quarter and is copied far more often.
			r.open = slices.Grow(r.open, max(len(r.open), 4))
		}
		r.open = append(r.open, item)
	}
	r.offset++
	items := slices.Clone(r.open[base:])
	r.open = r.open[:base]
	return items, nil
}

func (r *jsonReader) quoted() (string, error) {
	start := r.offset
	for r.offset++; r.text[r.offset] != '"'; r.offset++ {
		if r.text[r.offset] == '\\' {
			r.offset++
		}
	}
	r.offset++
	quoted := r.text[start:r.offset]
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1], nil
	}
	var text string
	err := json.Unmarshal([]byte(quoted), &text)
	return text, err
}

// literal reads a number, a boolean or null. A closing bracket always follows
// it somewhere, since the root is a list or a map.
func (r *jsonReader) literal() string {
	start := r.offset
	for !isJSONSeparator(r.text[r.offset]) && !isJSONCloser(r.text[r.offset]) {
		r.offset++
	}
	return r.text[start:r.offset]
}

// AppendJSON appends a tree of scalars, lists and maps to b as compact JSON.
func (n *Node) AppendJSON(b []byte) []byte {
	switch n.Kind {
	case List:
		return append(n.appendJSONItems(append(b, '[')), ']')
	case Map:
		return append(n.appendJSONItems(append(b, '{')), '}')
	case Literal:
		return append(b, n.Text...)
	default:
		quoted, _ := json.Marshal(n.Text) // a string always marshals
		return append(b, quoted...)
	}
}

func (n *Node) appendJSONItems(b []byte) []byte {
	for i := range n.Items {
		switch {
		case n.Kind == Map && i%2 == 1:
			b = append(b, ':')
		case i > 0:
			b = append(b, ',')
		}
		b = n.Items[i].AppendJSON(b)
	}
	return b
}
