package route

import (
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

// A leaf is a route under one method, cut up for matching.
type leaf struct {
	resource, key string
	edges         []*edge
	sample        string        // a path that it matches, and no route that is more specific does
	pattern       *pattern.List // the route as a pattern for keys; nil if it has no star

	// hasExactSpelling is set on the pattern /files/* if a rule also names /files/{rest...}. That
	// has the same key, and so no leaf of its own, but its rules are for just one resource.
	hasExactSpelling bool
}

func newLeaf(method, path string) *leaf {
	l := &leaf{resource: method + " " + path, edges: edgesOf(path)}
	l.key = Key(l.resource)
	for _, e := range l.edges {
		l.sample += "/" + e.sample()
	}
	l.sample = Clean(l.sample)
	if strings.Contains(path, "*") {
		l.pattern = pattern.Compile([]string{Route{method, path}.Anonymous().String()})
	}
	return l
}

// isSame reports whether two leaves are spellings of one route.
func (l *leaf) isSame(other *leaf) bool { return l.key == other.key }

// isPattern reports whether l has a star, so that its rules are for every route that it covers.
func (l *leaf) isPattern() bool { return l.pattern != nil }

// covers reports whether l matches every path that other does, letter case aside.
func (l *leaf) covers(other *leaf) bool {
	path := other.sample
	for _, e := range l.edges {
		rest, matches, _ := e.follow(path)
		if !matches {
			return false
		}
		path = rest
	}
	return path == "/"
}

// givesWayTo reports whether a request that has both routes needs only the other as its resource.
func (l *leaf) givesWayTo(other *leaf) bool {
	return l != other && l.covers(other) && !other.covers(l) && !l.wouldLose(other)
}

// wouldLose reports whether l is a pattern whose rules would miss a route below it. Rules are
// matched against a resource as text, and "/{tenant}/admin/*" does not match "/acme/admin/users".
func (l *leaf) wouldLose(covered *leaf) bool {
	if !l.isPattern() || len(covered.edges) < len(l.edges) { // /api is not below /api/*
		return false
	}
	return !l.pattern.Match(covered.key)
}
