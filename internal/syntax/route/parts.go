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

// parts is what one table has to say of one route of a router.
type parts struct {
	table uint64 // its id; a pointer would keep the table alive after a reload
	own   *leaf  // the router's route, or nil if no rule names a part of it
	// isNamed says that a rule names the route in the router's own letter case and with its final
	// slash. Then a rule that spells the route otherwise is meant for another route of the router.
	isNamed bool
}

// HasParts reports whether a rule may name a part of a router's route. It is quick, and for most
// routes it spares each request a look-up.
func (t *Table) HasParts(r *Routed) bool { return t.partsOf(r).own != nil }

func (t *Table) partsOf(r *Routed) *parts {
	p := r.parts.Load()
	if p == nil || p.table != t.id {
		p = t.findParts(r.Resource)
		r.parts.Store(p)
	}
	return p
}

func (t *Table) findParts(resource string) *parts {
	p := &parts{table: t.id}
	method, path, isRoute := strings.Cut(resource, " ")
	if !isRoute {
		return p
	}
	own := newLeaf(method, path)
	overlapping := t.tree(method).appendOverlapping(nil, own.reach())
	p.isNamed = slices.ContainsFunc(overlapping, own.isSame)
	p.own = own
	if !slices.ContainsFunc(overlapping, p.isPart) {
		p.own = nil
	}
	return p
}

// isPart reports whether a route of the table is a part of the router's route.
func (p *parts) isPart(l *leaf) bool {
	switch {
	case l.isSame(p.own):
		return false
	case !l.covers(p.own):
		return overlap(l.edges, p.own.reach())
	case p.own.covers(l): // the two differ only in letter case or in a final slash
		return !p.isNamed
	}
	// l is broader. The router has chosen /users/me over /users/{id}, and the rules of a pattern
	// such as /users/* apply anyway.
	return l.wouldLose(p.own)
}

// WithParts returns the resource of a request that a router has given to a route: that route,
// joined with the parts of it that the path has. The path is as it was sent.
func (t *Table) WithParts(r *Routed, sent string) string {
	p := t.partsOf(r)
	if p.own == nil {
		return r.Resource
	}
	method, _, _ := strings.Cut(r.Resource, " ")
	found, _ := t.tree(method).find(sent, p.isPart, make([]*leaf, 0, usualRoutes))
	return joinBefore(found, r.Resource)
}

// WithWholePath is for a request that has lost the start of its path, as to [http.StripPrefix], and
// has been given a resource by what is left. It joins that resource with the routes of the whole
// path, which is what a rule's writer sees in clients and logs.
func (t *Table) WithWholePath(resource, method, whole string) string {
	var own []*leaf
	for _, name := range Routes(resource) {
		if _, path, isRoute := strings.Cut(name, " "); isRoute {
			own = append(own, newLeaf(Method(method), path))
		}
	}
	isNew := func(l *leaf) bool {
		// A pattern such as /* matches the resource as it is.
		return !slices.ContainsFunc(own, func(o *leaf) bool { return l.isSame(o) || l.isPattern() && l.pattern.Match(o.key) })
	}
	tree := t.tree(method)
	found, _ := tree.find(whole, isNew, make([]*leaf, 0, usualRoutes))
	return joinBefore(found, resource)
}

// joinBefore joins some routes with a resource, which may be a join itself.
func joinBefore(found []*leaf, resource string) string {
	if len(found) == 0 {
		return resource
	}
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

// appendOverlapping appends the routes below n that [overlap] with some edges.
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

// overlap reports whether some path may match both lists of edges. It goes by the number of
// segments and by the fixed ones.
func overlap(a, b []*edge) bool {
	for {
		switch {
		case len(a) > 0 && a[0].takesRest(), len(b) > 0 && b[0].takesRest():
			return true
		case len(a) == 0 || len(b) == 0:
			return len(a) == len(b)
		case a[0].kind == fixedSegment && b[0].kind == fixedSegment && !strings.EqualFold(a[0].text, b[0].text):
			return false
		}
		a, b = a[1:], b[1:]
	}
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
