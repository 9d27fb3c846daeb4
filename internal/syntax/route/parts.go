package route

import (
	"slices"
	"strings"
)

// Where a program has a router, the router's route names a request. But a rule may name a route
// that the router does not have, and still mean some of that route's requests:
//
//	The router has    A rule names
//	/users/{id}       /users/7
//	/files/*          /files/private/*
//	/{tenant}/orders  /acme/*
//	/login/           /Login
//
// Such a route is a part of the router's. A request for it meets the rules of both.

// parts are those that one table has of one route of a router.
type parts struct {
	table uint64 // its id; a pointer would keep the table alive after a reload
	tree  *node  // nil if there are none
}

// HasParts reports whether a rule names a part of a router's route. It is quick, and for most
// routes it spares each request a look-up.
func (t *Table) HasParts(r *Routed) bool { return t.partsOf(r) != nil }

func (t *Table) partsOf(r *Routed) *node {
	p := r.parts.Load()
	if p == nil || p.table != t.id {
		p = &parts{t.id, t.findParts(r.Resource)}
		r.parts.Store(p)
	}
	return p.tree
}

func (t *Table) findParts(resource string) *node {
	method, path, isRoute := strings.Cut(resource, " ")
	if !isRoute {
		return nil
	}
	own := newLeaf(method, path)
	overlapping := t.tree(method).appendOverlapping(nil, own.reach())
	isNamed := slices.ContainsFunc(overlapping, own.isSame)

	var routes []Route
	for _, l := range overlapping {
		if l.isPartOf(own, isNamed) {
			_, path, _ := strings.Cut(l.resource, " ")
			routes = append(routes, Route{method, path})
		}
	}
	if routes == nil {
		return nil
	}
	slices.SortFunc(routes, func(a, b Route) int { return strings.Compare(a.Path, b.Path) }) // as in every process
	return newTree(method, routes)
}

// isPartOf reports whether l is a part of a router's route, with which it overlaps. isNamed says
// that some rule names that route in the router's own letter case, and with its final slash.
func (l *leaf) isPartOf(own *leaf, isNamed bool) bool {
	switch {
	case l.isSame(own):
		return false
	case !l.covers(own):
		return true
	case own.covers(l):
		// The two differ only in letter case or in a final slash. If the rules have both, then so
		// does the router.
		return !isNamed
	}
	// l is broader. The router has chosen /users/me over /users/{id}, and the rules of a pattern
	// such as /users/* apply anyway.
	return l.wouldLose(own)
}

// WithParts returns the resource of a request that a router has given to a route. That resource has
// the rules of the route, and those of the parts that the path is in. The path is as it was sent.
func (t *Table) WithParts(r *Routed, sent string) string {
	tree := t.partsOf(r)
	if tree == nil {
		return r.Resource
	}
	found, unmatched := tree.find(sent, make([]*leaf, 0, usualRoutes))
	return t.extend(r.Resource, found, unmatched)
}

// WithWholePath is for a request that has lost the start of its path, as to StripPrefix, and has been
// given a resource by what is left. It returns a resource that has the rules of the whole path too,
// which is the path that a rule's writer sees in clients and logs.
func (t *Table) WithWholePath(resource, method, whole string) string {
	found, unmatched := t.tree(method).find(whole, make([]*leaf, 0, usualRoutes))
	found = slices.DeleteFunc(found, func(l *leaf) bool {
		return l.resource == resource || l.isPattern() && l.pattern.Match(resource) // as /* does
	})
	return t.extend(resource, found, unmatched)
}

// extend returns a resource that has the rules of a given one, and of the routes that were found for
// its request. unmatched says that some reading of the request has none of those routes.
//
// A [Join] always does that, but its rules are put together for each call. And a call to a join gains
// no priority or exemption from just one route. So a route stands alone if it loses nothing by that.
func (t *Table) extend(resource string, found []*leaf, unmatched bool) string {
	switch {
	case len(found) == 0:
		return resource
	case len(found) == 1 && !unmatched && t.hasRulesOf(found[0], resource):
		return found[0].resource
	}
	return joinBefore(found, resource)
}

// hasRulesOf reports whether every rule that matches a resource is sure to match l too.
func (t *Table) hasRulesOf(l *leaf, resource string) bool {
	method, path, isRoute := strings.Cut(resource, " ")
	switch {
	case t.hasOtherPatterns || Split(resource) != nil:
		return false
	case !isRoute:
		return !t.namesUnmatched
	}
	// Read as a request, the resource's own path finds all routes that could be for it.
	for _, m := range t.tree(method).match(trimFinalSlash(Text(path)), true, make([]match, 0, usualRoutes)) {
		matchesBoth := m.isPattern() && m.pattern.Match(l.key) && !m.hasExactSpelling
		if !m.isSame(l) && !matchesBoth {
			return false
		}
	}
	return true
}

// joinBefore joins some routes with a resource, which may be a join itself.
func joinBefore(found []*leaf, resource string) string {
	return Join(append(narrowestFirst(found), resource))
}

// reach returns the edges of the paths that a router may give to l. To a ServeMux, a route with a
// final slash is a subtree.
func (l *leaf) reach() []*edge {
	if !strings.HasSuffix(l.resource, "/") {
		return l.edges
	}
	return append(slices.Clip(l.edges), &edge{kind: anyRests, text: "*"})
}

// appendOverlapping appends the routes below n that may share a path with some edges. It goes by
// the number of segments, and by the fixed ones.
func (n *node) appendOverlapping(found []*leaf, edges []*edge) []*leaf {
	if len(edges) == 0 || edges[0].takesRest() {
		found = append(found, n.leaves...)
	}
	children := slices.Clone(n.others)
	switch {
	case len(edges) == 0:
	case edges[0].kind == fixedSegment:
		children = append(children, n.fixedEdges(edges[0].text)...)
	default:
		for _, alike := range n.fixed {
			children = append(children, alike...)
		}
	}
	for _, e := range children {
		switch {
		case e.takesRest():
			found = append(found, e.next.leaves...)
		case len(edges) == 0:
		case edges[0].takesRest():
			found = e.next.appendOverlapping(found, edges)
		default:
			found = e.next.appendOverlapping(found, edges[1:])
		}
	}
	return found
}

// Within returns the resource of a request that a router gives to a subtree such as "GET /api/",
// given the resource that the rules name for the request. A subtree may well hold another router,
// so a named route that lies inside it is a resource of its own.
func Within(subtree, named string) string {
	routes := Split(named)
	if routes == nil {
		if isInside(named, subtree) {
			return named
		}
		return subtree
	}
	inside := slices.DeleteFunc(slices.Clone(routes), func(r string) bool { return !isInside(r, subtree) })
	if len(inside) < len(routes) {
		inside = append(inside, subtree)
	}
	return Join(inside)
}

func isInside(resource, subtree string) bool {
	root, _ := CutCatchAll(Key(subtree))
	inner, ok := strings.CutPrefix(Key(resource), root)
	if inner == anyRest {
		return !strings.HasSuffix(resource, "*") // a rule with a star matches the subtree's own name
	}
	return ok && inner != ""
}
