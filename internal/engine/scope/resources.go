package scope

import (
	"slices"
	"strings"
	"sync"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A Pattern is one of a rule's resource patterns.
type Pattern struct {
	// Written is the pattern as the rule has it.
	Written string
	// Name is the one resource that it names, in the usual spelling, or "" if it matches many.
	Name string
	// Matches are the patterns to try on a resource's name and on its [route.Key]. For a
	// single resource that is just its key.
	Matches []string
	// Bare is set for a path with no method. It is also tried on the path of each route.
	Bare bool

	params []string // the attributes of its parameters, from the left, up to its first star
}

// ReadPattern returns what a valid resource pattern stands for.
func ReadPattern(written string) Pattern {
	p := Pattern{Written: written}
	usual, anonymous := written, written
	if expr, ok := pattern.IsRegex(written); ok {
		p.Bare = strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(expr, "(?i)"), `^(?:\`), "/")
	} else if r, ok := route.Parse(written); ok {
		p.Bare, usual, anonymous = r.IsBare(), r.String(), r.Anonymous().String()
		r.Path, _, _ = strings.Cut(r.Path, "*")
		for _, name := range r.Params() {
			p.params = append(p.params, paramPrefix+name)
		}
	}
	if name, ok := pattern.Literal(usual); ok {
		p.Name = name
		p.Matches = []string{strings.ReplaceAll(route.Key(name), "*", `\*`)}
	} else {
		p.Matches = slices.Compact([]string{written, anonymous})
	}
	return p
}

const paramPrefix = "param."

// Resources are a rule's patterns. They say what the rule makes of a call's route, which it
// may spell in another way, or count for all methods together, or find among several. Nil
// Resources take a call as it comes.
type Resources struct {
	patterns  []Pattern
	hasBare   bool
	hasParams bool

	once    sync.Once // the rest is seldom needed
	byKey   map[string]*Pattern
	matched pattern.Index[*Pattern]
}

// NewResources returns the Resources of a rule.
func NewResources(patterns []Pattern) *Resources {
	r := &Resources{patterns: patterns}
	for _, p := range patterns {
		r.hasBare = r.hasBare || p.Bare
		r.hasParams = r.hasParams || len(p.params) > 0
	}
	return r
}

// find returns the route under which the rule counts a call, and the pattern that matches it.
// Of several routes that is the last, which is the broadest: a rule on /api/* must not get a
// further allowance from each route that a path can be made to resemble.
func (r *Resources) find(routes []chain.Route) (*chain.Route, *Pattern) {
	if len(routes) == 1 && len(r.patterns) == 1 {
		return &routes[0], &r.patterns[0]
	}
	r.once.Do(r.index)
	for i := len(routes) - 1; i >= 0; i-- {
		if p := r.patternOf(&routes[i]); p != nil {
			return &routes[i], p
		}
	}
	return &routes[0], &r.patterns[0]
}

func (r *Resources) index() {
	r.byKey = make(map[string]*Pattern)
	for i := range r.patterns {
		if p := &r.patterns[i]; p.Name != "" {
			r.byKey[route.Key(p.Name)] = p
		} else {
			r.matched.Add(p.Matches, p)
		}
	}
}

func (r *Resources) patternOf(at *chain.Route) *Pattern {
	for i, name := range [...]string{at.Key, at.Name, at.PathKey, at.Path} {
		if p := r.byKey[name]; p != nil {
			return p
		}
		for _, p := range r.matched.Matching(name, make([]*Pattern, 0, 4)) {
			if isPath := i >= 2; p.Bare || !isPath {
				return p
			}
		}
	}
	return nil
}

// hash returns the number under which the rule counts a call's resource.
func (r *Resources) hash(c *chain.Call) uint64 {
	if r == nil || !r.hasBare && !c.IsJoined() {
		return c.ResourceHash()
	}
	routes := c.Routes()
	if routes == nil {
		return c.ResourceHash()
	}
	at, p := r.find(routes)
	if p.Bare {
		return at.PathHash
	}
	return at.Hash
}

// Name returns the name under which the rule counts a resource in a store. A rule that names
// the resource has its own spelling there, so that processes agree whatever their routers say.
func (r *Resources) Name(resource string, routes []chain.Route) string {
	if r == nil || routes == nil {
		return resource
	}
	at, p := r.find(routes)
	if name, ok := pattern.Literal(p.Written); ok {
		return name
	}
	if p.Bare {
		return at.Path
	}
	return at.Name
}

// attribute returns the name by which a call knows one of the rule's attributes. They differ
// for a parameter if the rule says /users/{name} and the router /users/{id}.
func (r *Resources) attribute(c *chain.Call, name string) string {
	if r == nil || !r.hasParams || !strings.HasPrefix(name, paramPrefix) {
		return name
	}
	routes := c.Routes()
	if routes == nil {
		return name
	}
	at, p := r.find(routes)
	if i := slices.Index(p.params, name); 0 <= i && i < len(at.Params) {
		return at.Params[i]
	}
	return name
}

// value returns one of the rule's attributes.
func (r *Resources) value(c *chain.Call, name string) string {
	if theirs := r.attribute(c, name); theirs != name {
		if value := c.Attr(theirs); value != "" {
			return value
		}
	}
	return valueOf(c, name)
}
