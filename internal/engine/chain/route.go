package chain

import (
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A Route is a resource that names HTTP requests, such as "GET /users/{id}".
type Route struct {
	// Name is the resource as it was given, and Key is what all its spellings have in common.
	Name, Key string
	// Path and PathKey are the same without the method. They are empty for [route.Unmatched].
	Path, PathKey string
	// Hash and PathHash are the hashes of the two keys.
	Hash, PathHash uint64
	// Params are the attributes that hold its parameters, from the left: "param.id".
	Params []string
}

// Routes returns the routes of a resource: none if it names no requests, and several if it
// is a [route.Join].
func (e *Env) Routes(resource string) []Route {
	names := route.Split(resource)
	if names == nil {
		if _, ok := route.Parse(resource); !ok {
			return nil
		}
		names = []string{resource}
	}
	routes := make([]Route, len(names))
	for i, name := range names {
		r := &routes[i]
		r.Name = name
		r.Key = route.Key(r.Name)
		if slash := strings.IndexByte(r.Name, '/'); slash >= 0 {
			r.Path = r.Name[slash:]
			r.PathKey = r.Key[strings.IndexByte(r.Key, '/'):]
		}
		r.Hash = e.Hash(r.Key)
		r.PathHash = e.Hash(r.PathKey)
		parsed, _ := route.Parse(name)
		for _, param := range parsed.Params() {
			r.Params = append(r.Params, "param."+param)
		}
		if strings.HasSuffix(name, "/*") { // a rule may call that {rest...}
			r.Params = append(r.Params, "param."+route.StarParam)
		}
	}
	return routes
}

// Routes returns the routes of the call's resource. They must not be modified.
func (c *Call) Routes() []Route {
	ch := c.chain
	if !ch.knowsRoutes {
		return ch.env.Routes(c.resource)
	}
	routes := ch.routes.Load()
	if routes == nil {
		routes = new(ch.env.Routes(ch.name))
		ch.routes.Store(routes)
	}
	return *routes
}

// IsJoined reports whether the call's resource may be a [route.Join] of several.
func (c *Call) IsJoined() bool { return !c.chain.knowsRoutes || c.chain.joined }
