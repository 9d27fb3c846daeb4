package route

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/pattern"
)

// A Table is a router whose routes are the resources that rules name. It is never
// modified, so any number of goroutines may use it.
type Table struct {
	roots  [len(methods)]node
	rivals []Rival
}

// A Rival is a pattern whose requests get a resource that spells the same route in another way.
type Rival struct{ Pattern, Resource string }

// Rivals returns the patterns that have lost their route, once for each method.
func (t *Table) Rivals() []Rival { return t.rivals }

// A node is a place between two segments of a path.
type node struct {
	resource string // of the route that ends here
	literals map[string]*node
	param    *node
	tails    []tail            // the most specific first
	tailed   map[string]string // their resources, by their text
}

// A tail is the rest of a route, from its first segment with a star.
type tail struct {
	resource, text string
	rest           *pattern.List
}

// NewTable returns the table of those resource patterns that are routes: a method or a
// star, and then a path.
func NewTable(patterns []string) *Table {
	t := new(Table)
	// Of two routes with one path, the first added counts: sorted so, that is the one
	// with a method, in every process.
	for _, p := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(patterns)))) {
		method, path, _ := strings.Cut(p, " ")
		if strings.HasPrefix(p, "*/") {
			method, path = "*", p[1:]
		}
		if !strings.HasPrefix(path, "/") && path != "*" {
			continue
		}
		for i, known := range methods {
			if method != known && method != "*" {
				continue
			}
			own := known + " " + path
			if resource := t.roots[i].add(strings.Trim(path, "/"), own); resource != own {
				t.rivals = append(t.rivals, Rival{p, resource})
			}
		}
	}
	for i := range t.roots {
		t.roots[i].finish()
	}
	return t
}

// add returns the resource that the route has: the one given, unless it had one already.
func (n *node) add(path, resource string) string {
	for path != "" {
		segment, rest, _ := strings.Cut(path, "/")
		name, isParam := wildcard(segment)
		switch {
		case strings.Contains(segment, "*") || strings.HasSuffix(name, "..."):
			return n.addTail(starred(path), resource)
		case isParam:
			n.param = cmp.Or(n.param, new(node))
			n = n.param
		default:
			if n.literals == nil {
				n.literals = make(map[string]*node)
			}
			n.literals[segment] = cmp.Or(n.literals[segment], new(node))
			n = n.literals[segment]
		}
		path = rest
	}
	n.resource = cmp.Or(n.resource, resource)
	return n.resource
}

func (n *node) addTail(text, resource string) string {
	if n.tailed == nil {
		n.tailed = make(map[string]string)
	}
	if n.tailed[text] == "" {
		n.tailed[text], n.tails = resource, append(n.tails, tail{resource: resource, text: text})
	}
	return n.tailed[text]
}

// starred returns a path with stars in place of its parameters.
func starred(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if _, ok := wildcard(segment); ok {
			segments[i] = "*"
		}
	}
	return strings.Join(segments, "/")
}

func (n *node) finish() {
	fixed := func(t tail) int { return len(t.text) - strings.Count(t.text, "*") }
	slices.SortStableFunc(n.tails, func(a, b tail) int { return fixed(b) - fixed(a) })
	for i := range n.tails {
		// The slash keeps a path from being read as a regular expression.
		n.tails[i].rest = pattern.Compile([]string{"/" + n.tails[i].text})
	}
	for _, child := range n.literals {
		child.finish()
	}
	if n.param != nil {
		n.param.finish()
	}
}

// Find returns the resource of the most specific route that a request matches, or
// [Unmatched]. From the left, a fixed segment beats a parameter, and that a star.
func (t *Table) Find(method, decodedPath string) string {
	return cmp.Or(t.roots[methodIndex(method)].find(Clean(decodedPath)), Unmatched)
}

// find takes the rest of a clean path, from a slash on. If nothing is left, that is all.
func (n *node) find(path string) string {
	if path == "/" && n.resource != "" {
		return n.resource
	}
	segment, rest := path[1:], "/"
	if i := strings.IndexByte(segment, '/'); i >= 0 {
		segment, rest = segment[:i], segment[i:]
	}
	if child := n.literals[segment]; child != nil {
		if resource := child.find(rest); resource != "" {
			return resource
		}
	}
	// A star with more to it, as in *.png, says more than a parameter does.
	var broadest string
	for _, t := range n.tails {
		if t.rest.Match(path) {
			if broadest = t.resource; t.text[0] != '*' || len(t.text) > 1 && t.text[1] != '/' {
				return t.resource
			}
			break
		}
	}
	if n.param != nil && segment != "" {
		return cmp.Or(n.param.find(rest), broadest)
	}
	return broadest
}
