package pairing

import (
	"iter"
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

// MaxMerged bounds the old groups that a new group is paired with. When more are merged into one
// pattern, the resources of the rest start afresh.
const MaxMerged = 64

// A Group is the rules that have the same resource patterns, before and after a reload. Both lists
// are sorted as for [Pair].
type Group struct {
	Patterns  []string
	Old, Next []*Rule
}

// A Succession says that a new rule succeeds an old rule.
type Succession struct {
	Old, Next ID
	// Partial is set if it does so only at the resources of the old rule, beside another
	// succession of one of the two. That happens when rules are split or merged.
	Partial bool
}

// Moves is the pairing of the rules of some groups.
type Moves struct {
	// Successions are in the order that they were found. Leaving aside those that are partial, an
	// old rule has at most one, and a new rule at most one with a rule of its own shape.
	Successions []Succession

	groups            []*movers
	leaving, arriving pattern.Index[*movers]

	hasSuccessor map[ID]bool
	predecessor  map[ID]*Rule
}

// movers are the rules of a group that were not paired within it.
type movers struct {
	patterns          []string
	leaving, arriving candidates
}

// Groups pairs the rules of the groups that a reload changes.
//
// Rules should be paired for each resource, but the resources of a pattern cannot be listed. So
// they are paired by name, then within each group, and then between the groups whose patterns may
// match the same resource. For example, when "a*" and "b*" are merged into "*", the new rule
// succeeds the first, and partly the second too.
func Groups(groups []Group) *Moves {
	m := &Moves{hasSuccessor: make(map[ID]bool), predecessor: make(map[ID]*Rule)}
	m.pairByName(groups)
	for _, g := range groups {
		m.pairWithin(g)
	}
	for old, next := range m.overlaps() {
		m.pairAcross(old, next)
	}
	return m
}

func (m *Moves) succeed(old, next *Rule) {
	m.Successions = append(m.Successions, Succession{Old: old.ID, Next: next.ID})
	m.hasSuccessor[old.ID] = true
	m.predecessor[next.ID] = old
}

// pairByName pairs the rules that have kept their names in another group, however far away.
func (m *Moves) pairByName(groups []Group) {
	type placed struct {
		rule  *Rule
		group int
	}
	named := make(map[string]placed)
	for i, g := range groups {
		for _, old := range g.Old {
			if old.Name != "" {
				named[old.Name] = placed{old, i}
			}
		}
	}
	for i, g := range groups {
		for _, next := range g.Next {
			if old, ok := named[next.Name]; ok && old.group != i {
				m.succeed(old.rule, next)
			}
		}
	}
}

// pairWithin pairs the rules that stay in a group with their state, and notes the others as movers.
// A rule that was paired by name is a mover too, because it may leave some resources behind.
func (m *Moves) pairWithin(g Group) {
	old := without(g.Old, func(r *Rule) bool { return m.hasSuccessor[r.ID] })
	next := without(g.Next, func(r *Rule) bool { return m.predecessor[r.ID] != nil })
	stays := make(map[ID]bool)
	for j, i := range Pair(old, next) {
		if i != None && old[i].Shape == next[j].Shape {
			m.succeed(old[i], next[j])
			stays[old[i].ID], stays[next[j].ID] = true, true
		}
	}

	rest := &movers{patterns: g.Patterns}
	rest.leaving.rules = without(g.Old, func(r *Rule) bool { return stays[r.ID] })
	rest.arriving.rules = without(g.Next, func(r *Rule) bool { return stays[r.ID] })
	if len(rest.leaving.rules) > 0 {
		m.leaving.Add(g.Patterns, rest)
	}
	if len(rest.arriving.rules) > 0 {
		m.arriving.Add(g.Patterns, rest)
		m.groups = append(m.groups, rest)
	}
}

// overlaps yields the rules that leave one group and those that arrive in another, for each two
// groups that may have a resource in common.
func (m *Moves) overlaps() iter.Seq2[[]*Rule, []*Rule] {
	return func(yield func(old, next []*Rule) bool) {
		for _, to := range m.groups {
			for _, from := range m.leaving.Overlapping(to.patterns, MaxMerged) {
				if !yield(from.leaving.shortlist(to.arriving.rules), to.arriving.shortlist(from.leaving.rules)) {
					return
				}
			}
		}
	}
}

// pairAcross pairs the rules that can take a state from one group to another.
func (m *Moves) pairAcross(leaving, arriving []*Rule) {
	for j, i := range Pair(leaving, arriving) {
		if i == None || leaving[i].Shape != arriving[j].Shape {
			continue
		}
		old, next := leaving[i], arriving[j]
		predecessor := m.predecessor[next.ID]
		hasState := predecessor != nil && predecessor.Shape == next.Shape
		switch {
		case predecessor == old: // they were paired by name
		case !hasState && !m.hasSuccessor[old.ID]:
			m.succeed(old, next)
		case !next.Shape.Shared: // a shared state can be neither divided nor added up
			m.Successions = append(m.Successions, Succession{Old: old.ID, Next: next.ID, Partial: true})
		}
	}
}

// At returns the rules of the groups that stop matching a resource, and those that start to. They
// take part when [Pair] is given the old and next rules of that resource, so that a state can pass
// between "a1" and "a*". Rules that could not be paired there may be left out.
func (m *Moves) At(resource string, old, next []*Rule) (leaving, arriving []ID) {
	isOld := make(map[ID]bool, len(old))
	for _, r := range old {
		isOld[r.ID] = true
	}
	destinations := m.arriving.Matching(resource, nil)

	old = slices.Clip(old)
	for _, from := range m.leaving.Matching(resource, nil) {
		rules := from.leaving.rules
		if len(destinations) == 0 { // so next has all the rules that they could be paired with
			rules = from.leaving.shortlist(next)
		}
		for _, r := range rules {
			if !isOld[r.ID] {
				old = append(old, r)
				leaving = append(leaving, r.ID)
			}
		}
	}
	if len(old) == 0 {
		return nil, nil
	}
	for _, to := range destinations {
		for _, r := range to.arriving.shortlist(old) {
			arriving = append(arriving, r.ID)
		}
	}
	return leaving, arriving
}

// Restarts pairs the movers that are left over, which all start afresh: their shape has changed, or
// they were split off a shared rule. The pairs serve only to report that.
//
// Restarts comes last, so that it takes no old rule from a successor that could use its state.
// paired has the old and new rules of all the successions so far, at named resources too.
func (m *Moves) Restarts(paired map[ID]bool) []Succession {
	var restarts []Succession
	paired = maps.Collect(maps.All(paired))
	for leaving, arriving := range m.overlaps() {
		old := without(leaving, func(r *Rule) bool { return paired[r.ID] && !r.Shape.Shared })
		next := without(arriving, func(r *Rule) bool { return paired[r.ID] })
		for j, i := range Pair(old, next) {
			if i != None {
				restarts = append(restarts, Succession{Old: old[i].ID, Next: next[j].ID})
				paired[old[i].ID], paired[next[j].ID] = true, true
			}
		}
	}
	return restarts
}

// without returns a copy of a list that lacks some of its rules.
func without(rules []*Rule, drop func(*Rule) bool) []*Rule {
	return slices.DeleteFunc(slices.Clone(rules), drop)
}
