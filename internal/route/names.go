package route

import (
	"regexp"
	"strings"
	"sync"
)

// Names turns a router's patterns into resources, and remembers them so that a request
// allocates nothing. It is safe for concurrent use.
type Names struct {
	// Spell returns the path of a pattern with its parameters as {name} and {name...}.
	Spell func(pattern string) string

	known sync.Map // from a pattern to its *[len(methods)]string
}

// Of returns the resource of a request that a router has matched to a pattern, which is
// empty if it has found none. Patterns must be the router's own, of which there are few.
func (n *Names) Of(method, pattern string) string {
	if pattern == "" {
		return Unmatched
	}
	resources, ok := n.known.Load(pattern)
	if !ok {
		var all [len(methods)]string
		path := n.Spell(pattern)
		for i, method := range methods {
			all[i] = method + " " + path
		}
		resources, _ = n.known.LoadOrStore(strings.Clone(pattern), &all)
	}
	return resources.(*[len(methods)]string)[methodIndex(method)]
}

var colonParam = regexp.MustCompile(`\\:|:[^/]+`)

// Braces spells the :name parameters of a pattern as {name}. An escaped colon is a plain one.
func Braces(pattern string) string {
	return colonParam.ReplaceAllStringFunc(pattern, func(param string) string {
		if param[0] != ':' {
			return ":"
		}
		return "{" + param[1:] + "}"
	})
}
