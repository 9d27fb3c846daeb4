package rulebook

import (
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A likeness is a respect in which an old and a new rule may be the same rule.
type likeness struct {
	rule     *Active
	text     string
	shape    shape
	triggers kind.Triggers
	roles    [2]bool
}

// A stage pairs the rules that are alike in one respect.
type stage struct {
	// of reports false for a rule that it cannot judge.
	of func(*Active) (likeness, bool)
	// accept, if set, may turn a pair down.
	accept func(old, next *Active) bool
}

// stages are tried in order. Those that leave out the shape only find the rules
// that have to start afresh, so that this can be reported.
var stages = []stage{
	{of: func(a *Active) (likeness, bool) { return likeness{rule: a}, true }},
	{of: func(a *Active) (likeness, bool) { return likeness{text: a.Common.Name}, a.Common.Name != "" }},
	{of: func(a *Active) (likeness, bool) {
		return likeness{text: a.identity.Terms + a.identity.Private, shape: shape{Shape: kind.Shape{Class: a.shape.Class}}}, true
	}},
	{of: func(a *Active) (likeness, bool) { return mechanism(a.Rule), true }},
	{of: func(a *Active) (likeness, bool) { return likeness{text: conditions(a.Rule), shape: a.shape}, true }},
	{of: func(a *Active) (likeness, bool) { return likeness{shape: a.shape}, true }, accept: shareCalls},
	{of: func(a *Active) (likeness, bool) {
		return likeness{text: conditions(a.Rule), shape: shape{Shape: kind.Shape{Class: a.shape.Class, Period: a.shape.Period}, Per: a.shape.Per}}, true
	}},
	{of: func(a *Active) (likeness, bool) {
		return likeness{text: conditions(a.Rule), shape: shape{Shape: kind.Shape{Class: a.shape.Class}}}, true
	}},
}

// mostTries bounds the old rules that a stage turns down for one new rule.
const mostTries = 16

// mechanism is alike for rules that differ only in their numbers.
func mechanism(r *Rule) likeness {
	return likeness{text: conditions(r), shape: r.shape, triggers: r.Spec.Triggers, roles: [...]bool{r.Common.Default, r.Common.DryRun}}
}

func conditions(r *Rule) string {
	t := r.Common
	if len(t.When)+len(t.Unless) == 0 {
		return ""
	}
	return fmt.Sprintf("%q %q", t.When, t.Unless)
}

// shareCalls reports whether a rule's conditions were edited rather than replaced.
// Exempting one more address must not give everyone else a new allowance, while a
// rule for another plan is another rule.
func shareCalls(old, next *Active) bool {
	before := old.Common.When
	for attribute, patterns := range next.Common.When {
		kept := func(p string) bool { _, found := slices.BinarySearch(before[attribute], p); return found }
		if len(before[attribute]) > 0 && !slices.ContainsFunc(patterns, kept) {
			return false
		}
	}
	return true
}

// pair returns for each new rule of a resource the old one that it replaces, or
// nil. Both lists are in chain order, so ties pair up in order of limit.
func pair(old []*binding, next []*Active) []*binding {
	replaced := make([]*binding, len(next))
	taken := make([]bool, len(old))
	left := min(len(old), len(next))

	for _, s := range stages {
		if left == 0 {
			break
		}
		candidates := make(map[likeness][]int)
		for i, b := range old {
			if taken[i] {
				continue
			}
			if l, ok := s.of(b.Active); ok {
				candidates[l] = append(candidates[l], i)
			}
		}
		for j, a := range next {
			if replaced[j] != nil {
				continue
			}
			l, ok := s.of(a)
			queue := candidates[l]
			k := slices.IndexFunc(queue[:min(len(queue), mostTries)], func(i int) bool {
				return s.accept == nil || s.accept(old[i].Active, a)
			})
			if ok && k >= 0 {
				replaced[j], taken[queue[k]] = old[queue[k]], true
				copy(queue[1:], queue[:k])
				candidates[l] = queue[1:]
				left--
			}
		}
	}
	if len(old) > 1 {
		preferOriginals(old, taken, replaced)
	}
	return replaced
}

// preferOriginals mends the pairing for a rule that was moved in two steps: an
// edited copy appeared in another document of the source, and now the original
// goes. The original has seen every call that the copy has, and the earlier ones
// too, so the copy takes its place.
func preferOriginals(old []*binding, taken []bool, replaced []*binding) {
	type family struct {
		source string
		likeness
	}
	leaving := make(map[family]*binding)
	for i, b := range old {
		if !taken[i] {
			leaving[family{b.listed.Source, mechanism(b.Rule)}] = b
		}
	}
	for i, kept := range replaced {
		if kept == nil || len(leaving) == 0 || kept.tripped() {
			continue
		}
		f := family{kept.listed.Source, mechanism(kept.Rule)}
		if original := leaving[f]; original != nil && original.born < kept.born && original.listed.Document != kept.listed.Document {
			replaced[i] = original
			delete(leaving, f)
		}
	}
}

// tripped reports whether b is a breaker with a single circuit that is not closed.
func (b *binding) tripped() bool {
	if b.state == nil || b.keyed() || b.wide && !b.shape.Shared {
		return false
	}
	var report kind.Report
	b.state.Report(&report)
	return report.Open+report.HalfOpen > 0
}
