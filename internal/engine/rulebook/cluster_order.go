package rulebook

import "slices"

// Unnamed cluster rules that are alike have their places in the store by their order. So a
// revision can move one that it does not touch, and that has to be reported.

// A seat is an unnamed cluster rule at one resource.
type seat struct {
	resource string
	rule     *Active
}

func (r *Rule) isUnnamedCluster() bool { return r.Spec.Stored && r.Common.Name == "" }

// watchOrder is called while the fresh rules know their predecessors. It returns a function
// that gives, after the commit, the rules that have another number among their like.
func (r *revision) watchOrder() (reordered func() []*Active) {
	resources := r.mayReorder()
	before, predecessors := r.numbers(resources), make(map[*Active]*Active)
	for _, a := range r.fresh {
		if a.isUnnamedCluster() {
			predecessors[a] = a.predecessor
		}
	}
	return func() (list []*Active) {
		for s, number := range r.numbers(resources) {
			old := s
			if predecessor, isFresh := predecessors[s.rule]; isFresh {
				old.rule = predecessor
			}
			if was, ok := before[old]; ok && was != number && !r.restarted[s.rule] {
				r.restarted[s.rule], list = true, append(list, s.rule)
			}
		}
		slices.SortFunc(list, inChainOrder)
		return list
	}
}

// mayReorder returns resources at which the order may change. Those of a pattern cannot
// be listed, so its own text stands for them.
func (r *revision) mayReorder() (resources []string) {
	if len(r.active) == 0 {
		return nil
	}
	changed := slices.DeleteFunc(slices.Concat(r.fresh, r.gone), func(a *Active) bool { return !a.isUnnamedCluster() })
	for _, a := range changed {
		resources = append(resources, a.written()...)
	}
	if slices.ContainsFunc(changed, func(a *Active) bool { return a.wide }) {
		for _, a := range r.active {
			if a.isUnnamedCluster() {
				resources = append(resources, a.written()...)
			}
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

// mostSeats bounds the rules that are looked at, since each resource may match very many.
const mostSeats = 1 << 17

func (b *Book) numbers(resources []string) map[seat]int {
	numbers, seen := make(map[seat]int), 0
	for _, resource := range resources {
		m := b.match(resource, b.config.Env.Routes(resource), nil)
		if g := b.groups[resource]; g != nil && !slices.ContainsFunc(m.bindings, func(w *binding) bool { return w.identity.Resources == resource }) {
			m.bindings = append(m.bindings, g.bindings...) // a regular expression does not match its own text
		}
		if seen += len(m.bindings); seen > mostSeats {
			break
		}
		for _, c := range m.stored() {
			numbers[seat{resource, c.Active}] = c.number
		}
	}
	return numbers
}
