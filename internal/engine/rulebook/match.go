package rulebook

import (
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A match is the rules of one resource.
//
// A resource may be reached in more ways than by its name. "get /users/:id" has the rules of its
// key, "GET /users/{}", and the rules of the bare path "/users/{}". A request that servers may read
// in several ways is a [route.Join] of resources, and has a match for each.
type match struct {
	resource  string
	bindings  []*binding
	observers []*binding // the rules that relate to the resource
	isNamed   bool       // some of all those are filed under a named resource
}

// usualRules is the room that a match has on the stack. A resource with no chain of its own is
// matched at every call, which must not allocate.
const usualRules = 8

// matchAll returns the matches of a resource. Those of a join go from its last route to its first.
func (b *Book) matchAll(resource string) []match {
	routes := route.Split(resource)
	if routes == nil {
		return []match{b.match(resource, nil)}
	}
	matches := make([]match, 0, len(routes))
	for _, name := range slices.Backward(routes) {
		matches = append(matches, b.match(name, nil))
	}
	return matches
}

// match returns the rules of a resource that is no join. It uses the storage of buffer.
func (b *Book) match(resource string, buffer []*binding) match {
	spelled := scope.Spellings(resource)
	bindings := b.appendBindings(buffer, spelled.Key, spelled.Name)
	named := [2]*namedResource{b.named[spelled.Key]}

	if hasMethod := spelled.PathKey != "" && spelled.PathKey != spelled.Key; hasMethod {
		ofPath := b.appendBindings(make([]*binding, 0, usualRules), spelled.PathKey, spelled.Path)
		bindings = appendBare(bindings, ofPath)
		named[1] = b.named[spelled.PathKey]
	}

	var observers []*binding
	isNamed := false
	for _, res := range named {
		if res != nil && len(res.bindings)+len(res.observers) > 0 {
			isNamed = true
			observers = slices.AppendSeq(observers, maps.Keys(res.observers))
		}
	}
	slices.SortFunc(observers, compareBindings)
	return match{resource, bindings, observers, isNamed}
}

// appendBare adds to the bindings of a route those of its path that are for every method. A rule
// that is there already is not added again.
func appendBare(bindings, ofPath []*binding) []*binding {
	if len(ofPath) == 0 {
		return bindings
	}
	isThere := rulesOf(bindings)
	for _, b := range ofPath {
		if b.rule.hasBarePath && !isThere[b.rule] {
			bindings = append(bindings, b)
		}
	}
	return bindings
}

// appendBindings appends to an empty list the bindings of the rules that match a resource by its key
// or by its name. Those that are filed under the resource come first, and then those of its groups.
func (b *Book) appendBindings(list []*binding, key, name string) []*binding {
	var filedHere map[*liveRule]bool
	if res := b.named[key]; res != nil {
		list = append(list, res.bindings...)
		if res.mixed {
			filedHere = rulesOf(res.bindings)
		}
	}

	firstGrouped := len(list)
	for _, g := range b.appendGroups(make([]*group, 0, usualRules), key, name) {
		for _, bound := range g.bindings {
			if !filedHere[bound.rule] {
				list = append(list, bound)
			}
		}
	}
	for i := firstGrouped; i < len(list); i++ {
		list[i] = list[i].at(key, list)
	}
	return list
}

// appendGroups appends to an empty list the groups that match a resource by its key or by its name.
func (b *Book) appendGroups(list []*group, key, name string) []*group {
	list = b.groupIndex.Matching(key, list)
	if name == key {
		return list
	}
	for _, g := range b.groupIndex.Matching(name, make([]*group, 0, usualRules)) {
		if !slices.Contains(list, g) {
			list = append(list, g)
		}
	}
	return list
}
