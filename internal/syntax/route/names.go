package route

import (
	"strings"
	"sync"
)

// Names turns a router's patterns into resources, and remembers them so that a request
// allocates nothing. The zero Names is ready, and safe for concurrent use.
type Names struct {
	known sync.Map // from a pattern to its *[len(methods)]string
}

// Of returns the resource of a request that a router has matched to a pattern, which is
// empty if it has found none. Patterns must be the router's own, of which there are few.
// The first time, spell gives the pattern's path with its parameters as {name} and {name...}.
func (n *Names) Of(method, pattern string, spell func(pattern string) string) string {
	if pattern == "" {
		return Unmatched
	}
	resources, ok := n.known.Load(pattern)
	if !ok {
		var all [len(methods)]string
		path := spell(pattern)
		for i, method := range methods {
			all[i] = method + " " + path
		}
		resources, _ = n.known.LoadOrStore(strings.Clone(pattern), &all)
	}
	return resources.(*[len(methods)]string)[methodIndex(method)]
}
