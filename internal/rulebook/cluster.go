package rulebook

import (
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/route"
	"github.com/spillway-go/spillway/internal/scope"
	"github.com/spillway-go/spillway/internal/throttle"
	"github.com/spillway-go/spillway/rules"
)

// A clusterBinding is a cluster rule at one resource.
type clusterBinding struct {
	*binding
	step   *throttle.ClusterStep
	number int // among the rules with its identity
}

// clusterBindings returns the cluster rules among the bindings of a resource, with the
// steps that ask the store.
//
// Processes pair rules by what each has seen, but must agree on where to count. So a
// rule's place in the store depends only on the rules in force: on its shape and its name,
// or without one on what it applies to and its order among those that are alike in that.
func (m *match) clusterBindings() (list []clusterBinding) {
	for _, b := range m.bindings {
		if b.cluster != nil {
			list = append(list, clusterBinding{binding: b})
		}
	}
	slices.SortFunc(list, func(a, b clusterBinding) int { return byRule(a.binding, b.binding) })

	type place struct{ identity, resource string }
	repeats := make(map[place]int)
	for _, dry := range []bool{false, true} { // so that a trial never takes a real rule's place
		for i, b := range list {
			if b.Flow.DryRun == dry {
				identity := b.identity()
				at := place{identity, b.scope.Name(m.resource, m.routes)}
				repeats[at]++
				list[i].number = repeats[at]
				list[i].step = b.cluster.Step(fmt.Sprint(identity, " ", list[i].number), b.shape.shared)
			}
		}
	}
	return list
}

// identity is a part of the keys that are stored, and must never change for a given rule.
func (r *Rule) identity() string {
	s := r.shape
	text := fmt.Sprintf("%s %d %t %q", s.algorithm, s.period.Nanoseconds(), s.shared, s.per)
	switch {
	case r.GivenName != "":
		return fmt.Sprintf("%s name %q", text, r.GivenName)
	case s.shared:
		return fmt.Sprintf("%s when %q on %q", text, r.Flow.When, r.written())
	default:
		return fmt.Sprintf("%s when %q", text, r.Flow.When)
	}
}

// movesInStore reports whether a rule's next version counts in the store, at another place.
func movesInStore(old, next *Rule) bool {
	return old != next && next.Flow != nil && next.Flow.Cluster && (!old.Flow.Cluster || old.identity() != next.identity() || isRespelled(old, next))
}

// isRespelled reports whether a rule names a route that its last version spelled in another way.
func isRespelled(old, next *Rule) bool {
	spellings := make(map[string]string)
	for _, p := range old.resources {
		spellings[route.Key(p.Name)] = p.Written
	}
	return !next.shape.shared && slices.ContainsFunc(next.resources, func(p scope.Pattern) bool {
		was, ok := spellings[route.Key(p.Name)]
		return ok && p.Name != "" && was != p.Written
	})
}

// links returns the rule's links, given one that has its conditions.
func (b clusterBinding) links(link chain.Link) []chain.Link {
	link.Step, link.Needs, link.Last = b.step, chain.NeedsWalk, true
	links := []chain.Link{link}
	if b.Flow.OnStoreError == rules.CountLocally {
		link.Step = b.step.Standby(b.limiter)
		links = append(links, link)
	}
	return links
}
