package route

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// A Table is a router whose routes are the resources that rules name. It is never
// modified, so any number of goroutines may use it.
type Table struct {
	trees          [len(methods)]func() *node // each is built when it is first needed
	namesUnmatched bool
}

// NewTable returns the table of those resource patterns that are routes.
func NewTable(patterns []string) *Table {
	t := &Table{namesUnmatched: slices.Contains(patterns, Unmatched)}
	routes := routesAmong(patterns)
	for i, method := range methods {
		t.trees[i] = sync.OnceValue(func() *node { return newTree(method, routes) })
	}
	return t
}

// routesAmong returns the patterns that are routes. Of several spellings of a route the first
// gives its name, so the order is the same in every process, and the usual spelling leads.
func routesAmong(patterns []string) []Route {
	var usual, others []Route
	for _, text := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(patterns)))) {
		switch r, ok := Parse(text); {
		case ok && !r.IsBare() && r.String() == text:
			usual = append(usual, r)
		case ok:
			others = append(others, r)
		}
	}
	return append(usual, others...)
}

// Find returns the resource of a request, whose path is as it was sent. That is the most
// specific route of each of the path's [Readings], with and without regard to letter case.
// Where they differ it is their [Join], and where there is none [Unmatched].
func (t *Table) Find(method, sent string) string {
	tree := t.trees[methodIndex(method)]()
	found := make([]*leaf, 0, 4)
	unmatched := false
	Readings(sent, func(reading string) {
		matches := tree.match(trimFinalSlash(Text(reading)), true, make([]match, 0, 8))
		found = appendMostSpecific(found, matches)
		if slices.ContainsFunc(matches, match.differsInCase) {
			matches = slices.DeleteFunc(matches, match.differsInCase)
			found = appendMostSpecific(found, matches)
		}
		unmatched = unmatched || len(matches) == 0
	})

	// A rule on unmatched requests, such as one that denies them, must not be dodged either.
	unmatched = unmatched && t.namesUnmatched
	switch {
	case len(found) == 0:
		return Unmatched
	case len(found) == 1 && !unmatched:
		return found[0].resource
	}
	resources := make([]string, len(found), len(found)+1)
	for i, l := range found {
		resources[i] = l.resource
	}
	slices.SortStableFunc(resources, func(a, b string) int { return cmp.Compare(breadth(a), breadth(b)) })
	if unmatched {
		resources = append(resources, Unmatched)
	}
	return Join(resources)
}

func trimFinalSlash(path string) string { return cmp.Or(strings.TrimSuffix(path, "/"), "/") }

// breadth puts catch-alls after other routes.
func breadth(resource string) int {
	if _, isCatchAll := CutCatchAll(resource); isCatchAll {
		return 1
	}
	return 0
}

// appendMostSpecific adds the matches of which no other is a special case. /users/me is one of
// /users/{id}. Neither of /{tenant}/admin and /acme/* is one of the other, so a server may
// give /acme/admin to either.
func appendMostSpecific(found []*leaf, matches []match) []*leaf {
	for _, m := range matches {
		isBroader := slices.ContainsFunc(matches, func(other match) bool {
			return other.leaf != m.leaf && m.covers(other.leaf) && !other.covers(m.leaf)
		})
		if !isBroader && !slices.Contains(found, m.leaf) {
			found = append(found, m.leaf)
		}
	}
	return found
}
