package pattern

import (
	"bytes"
	"strings"
)

// A side is the end from which a text is read.
type side bool

const (
	front side = false
	back  side = true
)

// at returns byte i of text, counting from the side.
func (s side) at(text string, i int) byte {
	if s == back {
		i = len(text) - 1 - i
	}
	return text[i]
}

// split returns the n bytes of text on the side, and the rest.
func (s side) split(text string, n int) (outer, inner string) {
	if s == back {
		return text[len(text)-n:], text[:len(text)-n]
	}
	return text[:n], text[n:]
}

// join undoes split.
func (s side) join(outer, inner string) string {
	if s == back {
		return inner + outer
	}
	return outer + inner
}

// cut returns text without affix, if it has that on the side.
func (s side) cut(text, affix string) (rest string, ok bool) {
	if s == back {
		return strings.CutSuffix(text, affix)
	}
	return strings.CutPrefix(text, affix)
}

// common returns how many bytes a and b share on the side.
func (s side) common(a, b string) (n int) {
	for n < min(len(a), len(b)) && s.at(a, n) == s.at(b, n) {
		n++
	}
	return n
}

// A trie is a radix tree whose keys are all read from the same side.
type trie[V any] struct {
	edge     string     // what this node adds to the key of its parent
	children []*trie[V] // oldest first
	initials []byte     // of the children's edges
	born     int        // the first turn in which a key was put at or under this node
	value    V
}

// put returns the value under key, which it adds if need be. turn must not be lower than in
// any earlier call.
func (t *trie[V]) put(key string, s side, turn int) *V {
	for key != "" {
		i := bytes.IndexByte(t.initials, s.at(key, 0))
		if i < 0 {
			i = len(t.children)
			t.children = append(t.children, &trie[V]{edge: key, born: turn})
			t.initials = append(t.initials, s.at(key, 0))
		}
		child := t.children[i]
		n := s.common(key, child.edge)
		if n < len(child.edge) {
			fork := &trie[V]{children: []*trie[V]{child}, initials: []byte{s.at(child.edge, n)}, born: child.born}
			fork.edge, child.edge = s.split(child.edge, n)
			t.children[i] = fork
		}
		t = t.children[i]
		_, key = s.split(key, n)
	}
	return &t.value
}

// next returns the child whose edge text starts with, or nil, and the text
// after that edge.
func (t *trie[V]) next(text string, s side) (child *trie[V], rest string) {
	if text == "" {
		return nil, ""
	}
	if i := bytes.IndexByte(t.initials, s.at(text, 0)); i >= 0 {
		if rest, ok := s.cut(text, t.children[i].edge); ok {
			return t.children[i], rest
		}
	}
	return nil, ""
}

// related visits the values whose key starts with key, or is the start of it.
// It passes over the branches that were born in a turn that is not wanted.
func (t *trie[V]) related(key string, s side, wanted func(turn int) bool, visit func(*V)) {
	if t == nil || !wanted(t.born) {
		return
	}
	visit(&t.value)
	for _, child := range t.children {
		if n := s.common(key, child.edge); n == min(len(key), len(child.edge)) {
			_, rest := s.split(key, n)
			child.related(rest, s, wanted, visit)
		}
	}
}
