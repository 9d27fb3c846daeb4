package rulebook

import (
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/scope"
)

// Processes load rules at different times, so each pairs them in its own way. Yet all must count a
// stored rule in the same place. So that place depends only on the rules in force, and never on
// pairing: it is the rule's identity, and its number among the rules with that identity.

// storeIdentity is a part of the keys in the store. It must never change for a given rule, or an
// upgrade would lose the fleet's counts.
func (r *Rule) storeIdentity() string {
	common, shape := r.Common(), r.Spec().Shape
	text := fmt.Sprintf("%s %d %t %q", shape.Algorithm, shape.Period.Nanoseconds(), shape.Shared, r.per())
	switch {
	case r.hasName:
		return fmt.Sprintf("%s name %q", text, common.Name)
	case shape.Shared:
		return fmt.Sprintf("%s when %q on %q", text, common.When, resourcesOf(common))
	default:
		return fmt.Sprintf("%s when %q", text, common.When)
	}
}

// A storedRule is a stored rule at one resource.
type storedRule struct {
	binding  *binding
	identity string
	number   int // from 1
}

// storeID names the rule's count in the store.
func (s storedRule) storeID() string { return fmt.Sprint(s.identity, " ", s.number) }

// storedRules returns the stored rules of a match, in the order of a plan.
func (m match) storedRules(env *chain.Env) []storedRule {
	var list []storedRule
	for _, b := range m.bindings {
		if b.rule.stored {
			list = append(list, storedRule{binding: b, identity: b.rule.storeIdentity()})
		}
	}
	if len(list) == 0 {
		return nil
	}
	slices.SortFunc(list, func(a, b storedRule) int { return compareBindings(a.binding, b.binding) })

	type place struct{ identity, resource string }
	taken := make(map[place]int)
	routes := env.Routes(m.resource)
	for _, dryRuns := range []bool{false, true} { // a dry run never takes a real rule's number
		for i, s := range list {
			if rule := s.binding.rule; rule.Common().DryRun == dryRuns {
				at := place{s.identity, rule.resources.Name(m.resource, routes)}
				taken[at]++
				list[i].number = taken[at]
			}
		}
	}
	return list
}

// movesInStore reports whether a successor counts in the store, but not where its predecessor did.
func movesInStore(old, next *Rule) bool {
	if !next.stored || old == next { // a rule succeeds itself when only its derived name changes
		return false
	}
	return !old.stored || old.storeIdentity() != next.storeIdentity() || isRespelled(old, next)
}

// isRespelled reports whether a rule counts a route under another spelling than its predecessor
// did. See [scope.Resources.Name].
func isRespelled(old, next *Rule) bool {
	if next.Spec().Shape.Shared {
		return false
	}
	spellings := make(map[string]string)
	for _, p := range old.Patterns() {
		spellings[p.Key()] = p.Written
	}
	return slices.ContainsFunc(next.Patterns(), func(p scope.Pattern) bool {
		before, ok := spellings[p.Key()]
		return ok && p.Name != "" && before != p.Written
	})
}

// A storeOrder has the numbers of stored rules at some resources.
//
// Rules with no name may have the same identity, and then their numbers go by their limits. So
// adding 5/h beside 9/h moves the count of 9/h, although the reload does not touch that rule. A
// reload compares the numbers before and after, in order to report that.
type storeOrder struct {
	resources []string
	numbers   map[ruleAtResource]int
}

type ruleAtResource struct {
	rule     *liveRule
	resource string
}

// maxCompared bounds the rules that a storeOrder looks at, since each resource may match very many.
const maxCompared = 1 << 17

func (r *Rule) isNumbered() bool { return r.stored && !r.hasName }

// noteStoreOrder returns the order at the resources where the reload may change it. It must come
// before the added rules are listed.
func (r *reload) noteStoreOrder() storeOrder {
	if len(r.rules) == 0 {
		return storeOrder{}
	}
	var resources []string
	groupsChange := false
	for _, rule := range slices.Concat(r.added, r.removed) {
		if rule.isNumbered() {
			resources = append(resources, resourcesOf(rule.Common())...)
			groupsChange = groupsChange || rule.grouped
		}
	}
	if groupsChange { // a pattern may match the resources of any other rule
		for _, rule := range r.rules {
			if rule.isNumbered() {
				resources = append(resources, resourcesOf(rule.Common())...)
			}
		}
	}
	slices.Sort(resources)
	return r.storeOrderAt(slices.Compact(resources))
}

// storeOrderAt returns the order at resources as rules write them. The resources of a pattern cannot
// be listed, so its own text stands for them.
func (b *Book) storeOrderAt(resources []string) storeOrder {
	order := storeOrder{resources, make(map[ruleAtResource]int)}
	compared := 0
	for _, resource := range resources {
		m := b.match(resource, nil)
		isOwn := func(bound *binding) bool { return bound.rule.Resource() == resource }
		if g := b.groups[resource]; g != nil && !slices.ContainsFunc(m.bindings, isOwn) {
			m.bindings = append(m.bindings, g.bindings...) // a regular expression does not match its own text
		}
		compared += len(m.bindings)
		if compared > maxCompared {
			break
		}
		for _, s := range m.storedRules(b.config.Env) {
			order.numbers[ruleAtResource{s.binding.rule, resource}] = s.number
		}
	}
	return order
}

// reordered returns the rules whose numbers the commit has changed, apart from those that are known
// to start afresh anyway.
func (r *reload) reordered(before storeOrder) []*liveRule {
	var list []*liveRule
	for at, number := range r.storeOrderAt(before.resources).numbers {
		rule := at.rule
		if r.isAdded(rule) && rule.isNumbered() {
			at.rule = r.predecessor[rule]
		}
		if was, ok := before.numbers[at]; ok && was != number && !r.restarted[rule] {
			list = append(list, rule)
		}
	}
	slices.SortFunc(list, compareFully)
	return slices.Compact(list)
}
