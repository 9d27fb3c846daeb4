package route

import (
	"strings"
	"sync"
	"sync/atomic"
)

// A Routed is one of a router's own routes, under one method.
type Routed struct {
	// Resource names the route, as in "GET /users/{id}".
	Resource string

	parts atomic.Pointer[parts] // in the table that was last asked; see [Table.HasParts]
}

// Names turns a router's patterns into routes, and remembers them so that a request allocates
// nothing. The zero Names is ready, and safe for concurrent use.
type Names struct {
	known sync.Map // from a pattern to its *[len(methods)]Routed
}

// notRouted stands for the route of a request that a router has no route for.
var notRouted = Routed{Resource: Unmatched}

// Of returns the route of a request that a router has matched to a pattern. The pattern is empty if
// the router has found none. Patterns must be the router's own, of which there are few.
//
// For a new pattern, spell must return its path with the parameters as {name} and {name...}.
func (n *Names) Of(method, pattern string, spell func(pattern string) string) *Routed {
	if pattern == "" {
		return &notRouted
	}
	routes, ok := n.known.Load(pattern)
	if !ok {
		var all [len(methods)]Routed
		path := spell(pattern)
		for i, method := range methods {
			all[i].Resource = method + " " + path
		}
		routes, _ = n.known.LoadOrStore(strings.Clone(pattern), &all)
	}
	return &routes.(*[len(methods)]Routed)[methodIndex(method)]
}
