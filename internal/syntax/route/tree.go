package route

import (
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

// A node is a place between two segments of a path, in the tree of one method's routes.
type node struct {
	leaves []*leaf            // the routes that end here
	fixed  map[string][]*edge // by their text in lower case
	others []*edge            // the most specific first
}

// An edge is one segment of a route. From a segment with a star on, all the rest is one edge.
type edge struct {
	kind        edgeKind
	text        string        // has stars in place of parameters
	exact, fold *pattern.List // the text as a pattern, and that in lower case; nil if there is no need
	next        node
}

type edgeKind uint8

const (
	fixedSegment edgeKind = iota // users
	someSegments                 // {name}.json
	anySegment                   // {id}
	someRests                    // *.png
	anyRests                     // * or {rest...}
)

// newTree returns the root of the tree of those routes that are for a method.
func newTree(method string, routes []Route) *node {
	root := new(node)
	byKey := make(map[string]*leaf)
	type place struct {
		from *node
		kind edgeKind
		text string
	}
	known := make(map[place]*edge)

	for _, r := range routes {
		if r.Method != method && r.Method != "*" && !r.IsBare() {
			continue
		}
		l := newLeaf(method, r.Path)
		if first := byKey[l.key]; first != nil {
			first.hasExactSpelling = first.hasExactSpelling || !l.isPattern()
			continue
		}
		byKey[l.key] = l

		n := root
		for i, e := range l.edges {
			at := place{n, e.kind, e.text}
			if known[at] == nil {
				known[at] = e
				n.add(e)
			}
			l.edges[i] = known[at] // routes that start alike share their edges
			n = &known[at].next
		}
		n.leaves = append(n.leaves, l)
	}

	root.sortOthers()
	for _, e := range known {
		e.next.sortOthers()
	}
	return root
}

func (n *node) sortOthers() {
	slices.SortStableFunc(n.others, func(a, b *edge) int { return b.specificity() - a.specificity() })
}

// edgesOf cuts the path of a route into edges.
func edgesOf(path string) (edges []*edge) {
	for path = strings.Trim(mergeSlashes(path), "/"); path != ""; {
		segment, rest, _ := strings.Cut(path, "/")
		e := &edge{text: starred(segment)}
		switch {
		case strings.Contains(segment, "*") || strings.HasSuffix(segment, "...}"):
			e.kind, e.text, rest = someRests, starred(path), ""
			if strings.Trim(e.text, "*") == "" {
				e.kind = anyRests
			}
		case e.text == "*":
			e.kind = anySegment
		case strings.Contains(e.text, "*"):
			e.kind = someSegments
		}
		e.text = Text(decodeUnreserved(e.text))
		if e.kind == someSegments || e.kind == someRests {
			// The slash keeps a path from being read as a regular expression.
			e.exact = pattern.Compile([]string{"/" + e.text})
			e.fold = pattern.Compile([]string{"/" + strings.ToLower(e.text)})
		}
		edges, path = append(edges, e), rest
	}
	return edges
}

// starred returns a path with stars in place of its parameters.
func starred(path string) string {
	before, _, after, found := cutParam(path)
	if !found {
		return path
	}
	return before + "*" + starred(after)
}

func (n *node) add(e *edge) {
	if e.kind != fixedSegment {
		n.others = append(n.others, e)
		return
	}
	if n.fixed == nil {
		n.fixed = make(map[string][]*edge)
	}
	folded := strings.ToLower(e.text)
	n.fixed[folded] = append(n.fixed[folded], e)
}

// specificity is higher for an edge with more fixed text, and for a parameter than for a star.
func (e *edge) specificity() int {
	fixed := len(e.text) - strings.Count(e.text, "*") - strings.Count(e.text, "/")
	if e.takesRest() {
		return 2 * fixed
	}
	return 2*fixed + 1
}

func (e *edge) takesRest() bool { return e.kind >= someRests }

// sample returns text that e matches. No rule can name a zero byte.
func (e *edge) sample() string {
	if e.takesRest() {
		return strings.ReplaceAll(e.text, "*", "\x00/\x00")
	}
	return strings.ReplaceAll(e.text, "*", "\x00")
}

// follow matches e against the start of a path, and returns what is left. Both paths begin
// with a slash, and a lone slash is the end.
func (e *edge) follow(path string) (rest string, matches, sameCase bool) {
	part, rest := path, "/"
	if !e.takesRest() {
		if path == "/" {
			return "", false, false
		}
		part, rest = cutSegment(path)
	}
	switch e.kind {
	case fixedSegment:
		return rest, strings.EqualFold(part[1:], e.text), part[1:] == e.text
	case someSegments, someRests:
		sameCase = e.exact.Match(part)
		return rest, sameCase || e.fold.Match(strings.ToLower(part)), sameCase
	default:
		return rest, true, true
	}
}

func cutSegment(path string) (segment, rest string) {
	if i := strings.IndexByte(path[1:], '/'); i >= 0 {
		return path[:i+1], path[i+1:]
	}
	return path, "/"
}

// A match is a route that a path has, at least if letter case does not count.
type match struct {
	*leaf
	sameCase bool
}

func (m match) differsInCase() bool { return !m.sameCase }

// match appends the routes below n that have the rest of a path. From the left, a fixed
// segment comes before a parameter, and that before a star.
func (n *node) match(path string, sameCase bool, matches []match) []match {
	if path == "/" {
		for _, l := range n.leaves {
			matches = append(matches, match{l, sameCase})
		}
	} else if n.fixed != nil {
		segment, rest := cutSegment(path)
		for _, e := range n.fixedEdges(segment[1:]) {
			matches = e.next.match(rest, sameCase && segment[1:] == e.text, matches)
		}
	}
	for _, e := range n.others {
		if rest, ok, same := e.follow(path); ok {
			matches = e.next.match(rest, sameCase && same, matches)
		}
	}
	return matches
}

// fixedEdges returns the edges that are a segment in any letter case. For most segments it
// does not allocate, as [strings.ToLower] would.
func (n *node) fixedEdges(segment string) []*edge {
	if isLowerCase(segment) {
		return n.fixed[segment]
	}
	folded := append(make([]byte, 0, 64), segment...)
	for i, c := range folded {
		switch {
		case c >= 0x80:
			return n.fixed[strings.ToLower(segment)]
		case 'A' <= c && c <= 'Z':
			folded[i] += 'a' - 'A'
		}
	}
	return n.fixed[string(folded)]
}

// isLowerCase reports whether a text is ASCII with no capital letter.
func isLowerCase(text string) bool {
	for i := range len(text) {
		if c := text[i]; c >= 0x80 || 'A' <= c && c <= 'Z' {
			return false
		}
	}
	return true
}
