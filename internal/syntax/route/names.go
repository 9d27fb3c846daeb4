package route

import (
	"maps"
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
	// known is never modified, but replaced. A look-up is then quicker than in a sync.Map.
	known  atomic.Pointer[map[string]*byMethod] // by pattern
	adding sync.Mutex
}

type byMethod [len(methods)]Routed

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
	routes := n.load()[pattern]
	if routes == nil {
		routes = n.add(pattern, spell(pattern))
	}
	return &routes[methodIndex(method)]
}

func (n *Names) load() map[string]*byMethod {
	if known := n.known.Load(); known != nil {
		return *known
	}
	return nil
}

func (n *Names) add(pattern, path string) *byMethod {
	n.adding.Lock()
	defer n.adding.Unlock()
	if routes := n.load()[pattern]; routes != nil {
		return routes
	}

	routes := new(byMethod)
	for i, method := range methods {
		routes[i].Resource = method + " " + path
	}
	known := map[string]*byMethod{strings.Clone(pattern): routes}
	maps.Copy(known, n.load())
	n.known.Store(&known)
	return routes
}
