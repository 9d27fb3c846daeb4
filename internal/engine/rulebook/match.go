package rulebook

import (
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A match is the rules of one resource, or of one route of a request that has several.
type match struct {
	resource  string
	routes    []chain.Route // its route, if it is one
	bindings  []*binding
	observers []*binding // the rules that relate to it
	hasPage   bool
}

// Resolve returns the plan of a resource, and gives it to the resource's chain.
func (b *Book) Resolve(ch *chain.Chain, resource string) *chain.Plan {
	b.mu.RLock()
	defer b.mu.RUnlock()

	var plan compiled
	if routes := b.config.Env.Routes(resource); len(routes) > 1 {
		plan = b.sharedPlan(resource, b.matches(resource)...)
	} else if m := b.match(resource, routes, make([]*binding, 0, 8)); m.hasPage && !ch.IsOverflow() {
		plan = b.plan(resource)
	} else {
		plan = b.sharedPlan(resource, m)
	}
	if !ch.IsQuery() {
		for _, a := range plan.always {
			a.noteMatch()
		}
	}
	// A pool keeps a plan only while it is the empty one for every resource that can end up there.
	if !ch.IsOverflow() || !ch.IsQuery() && b.routePages+len(b.groups) == 0 {
		ch.SetPlan(plan.Plan)
	}
	return plan.Plan
}

// matches returns the rules of a resource, for each of its routes from the last to the first.
func (b *Book) matches(resource string) []match {
	routes := b.config.Env.Routes(resource)
	if len(routes) < 2 {
		return []match{b.match(resource, routes, nil)}
	}
	var matches []match
	for i, r := range slices.Backward(routes) {
		matches = append(matches, b.match(r.Name, routes[i:i+1], nil))
	}
	return matches
}

// match returns the rules of a resource that has at most one route. It uses the storage of buffer,
// which may be nil: a resource with no chain of its own comes here on every call.
func (b *Book) match(resource string, routes []chain.Route, buffer []*binding) match {
	key, pathKey := resource, ""
	if routes != nil {
		key, pathKey = routes[0].Key, routes[0].PathKey
	}
	bindings := b.bindingsOf(key, resource, buffer)
	pages := [2]*page{b.pages[key]}
	if pathKey != "" && pathKey != key {
		bindings = appendBare(bindings, b.bindingsOf(pathKey, routes[0].Path, nil))
		pages[1] = b.pages[pathKey]
	}

	var observers []*binding
	hasPage := false
	for _, p := range pages {
		if p != nil && len(p.bindings)+len(p.observers) > 0 {
			observers, hasPage = slices.AppendSeq(observers, maps.Keys(p.observers)), true
		}
	}
	slices.SortFunc(observers, byRule)
	return match{resource, routes, bindings, observers, hasPage}
}

// appendBare adds the rules that have a route under every method, given those that match its path.
func appendBare(bindings, ofPath []*binding) []*binding {
	if len(ofPath) == 0 {
		return bindings
	}
	found := make(map[*Active]bool, len(bindings))
	for _, bound := range bindings {
		found[bound.Active] = true
	}
	for _, bound := range ofPath {
		if bound.hasBarePath() && !found[bound.Active] {
			bindings = append(bindings, bound)
		}
	}
	return bindings
}

// bindingsOf appends the bindings of all the rules that match a resource by its key or its name.
func (b *Book) bindingsOf(key, name string, list []*binding) []*binding {
	var own []*binding
	var onPage map[*Active]*binding
	if p := b.pages[key]; p != nil {
		own = p.bindings
		if p.entangled {
			onPage = p.byActive()
		}
	}
	list = append(list, own...)

	groups := b.index.Matching(key, make([]*group, 0, 8))
	if name != key {
		for _, g := range b.index.Matching(name, nil) {
			if !slices.Contains(groups, g) {
				groups = append(groups, g)
			}
		}
	}
	for _, g := range groups {
		for _, w := range g.bindings {
			if onPage[w.Active] == nil {
				list = append(list, w)
			}
		}
	}
	for i := len(own); i < len(list); i++ {
		if w := list[i]; len(w.homes) > 0 {
			list[i] = w.at(key, func(s kind.State) bool { return holds(list, s) })
		}
	}
	return list
}

func holds(list []*binding, s kind.State) bool {
	return s != nil && slices.ContainsFunc(list, func(b *binding) bool { return b.state == s })
}
