package rulebook

import (
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A storedBinding is a cluster rule at one resource.
type storedBinding struct {
	*binding
	number int // among the rules with its identity
}

// storeID names the rule's count in the store.
func (b storedBinding) storeID() string { return fmt.Sprint(b.storedIdentity(), " ", b.number) }

// stored returns the cluster rules among the bindings of a resource.
//
// Processes pair rules by what each has seen, but must agree on where to count. So a
// rule's place in the store depends only on the rules in force: on its shape and its name,
// or without one on what it applies to and its order among those that are alike in that.
func (m *match) stored() (list []storedBinding) {
	for _, b := range m.bindings {
		if b.Spec.Stored {
			list = append(list, storedBinding{binding: b})
		}
	}
	slices.SortFunc(list, func(a, b storedBinding) int { return byRule(a.binding, b.binding) })

	type place struct{ identity, resource string }
	repeats := make(map[place]int)
	for _, dry := range []bool{false, true} { // so that a trial never takes a real rule's place
		for i, b := range list {
			if b.Common.DryRun == dry {
				at := place{b.storedIdentity(), b.scope.Name(m.resource, m.routes)}
				repeats[at]++
				list[i].number = repeats[at]
			}
		}
	}
	return list
}

// storedIdentity is a part of the keys that are stored, and must never change for a given rule.
func (r *Rule) storedIdentity() string {
	s := r.shape
	text := fmt.Sprintf("%s %d %t %q", s.Algorithm, s.Period.Nanoseconds(), s.Shared, s.Per)
	switch {
	case r.Common.Name != "":
		return fmt.Sprintf("%s name %q", text, r.Common.Name)
	case s.Shared:
		return fmt.Sprintf("%s when %q on %q", text, r.Common.When, r.written())
	default:
		return fmt.Sprintf("%s when %q", text, r.Common.When)
	}
}

// movesInStore reports whether a rule's next version counts in the store, at another place.
func movesInStore(old, next *Rule) bool {
	return old != next && next.Spec.Stored && (!old.Spec.Stored || old.storedIdentity() != next.storedIdentity() || isRespelled(old, next))
}

// isRespelled reports whether a rule names a route that its last version spelled in another way.
func isRespelled(old, next *Rule) bool {
	spellings := make(map[string]string)
	for _, p := range old.resources {
		spellings[route.Key(p.Name)] = p.Written
	}
	return !next.shape.Shared && slices.ContainsFunc(next.resources, func(p scope.Pattern) bool {
		was, ok := spellings[route.Key(p.Name)]
		return ok && p.Name != "" && was != p.Written
	})
}
