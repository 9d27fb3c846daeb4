package rulebook

import "github.com/spillway-go/spillway/degrade"

// A likeness is a respect in which an old and a new rule may be the same rule.
type likeness struct {
	text     string
	shape    shape
	triggers [4]bool
}

// likenesses are tried in order. Each reports false for a rule it cannot judge.
var likenesses = []func(*Rule) (likeness, bool){
	func(r *Rule) (likeness, bool) { return likeness{text: r.GivenName}, r.GivenName != "" },
	func(r *Rule) (likeness, bool) { return likeness{text: r.content}, true },
	func(r *Rule) (likeness, bool) { return mechanism(r), true },
	func(r *Rule) (likeness, bool) {
		return likeness{shape: shape{kind: r.shape.kind, period: r.shape.period}}, true
	},
	func(r *Rule) (likeness, bool) { return likeness{shape: shape{kind: r.shape.kind}}, true },
}

// mechanism is alike for rules that differ only in their numbers.
func mechanism(r *Rule) likeness {
	l := likeness{shape: r.shape}
	if d := r.Degrade; d != nil {
		l.triggers = [...]bool{d.ErrorRatio > 0, d.ErrorCount > 0, d.ConsecutiveErrors > 0, d.SlowRatio > 0}
	}
	return l
}

// pair returns for each new rule of a resource the old one that it replaces, or
// nil. Both lists are in chain order, so ties pair up in order of limit.
func pair(old []*Active, next []*Rule) []*Active {
	replaced := make([]*Active, len(next))
	taken := make([]bool, len(old))
	left := min(len(old), len(next))

	for _, likenessOf := range likenesses {
		if left == 0 {
			break
		}
		candidates := make(map[likeness][]int)
		for i, a := range old {
			if l, ok := likenessOf(a.Rule); ok && !taken[i] {
				candidates[l] = append(candidates[l], i)
			}
		}
		for j, r := range next {
			l, ok := likenessOf(r)
			if queue := candidates[l]; ok && replaced[j] == nil && len(queue) > 0 {
				replaced[j], taken[queue[0]] = old[queue[0]], true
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
func preferOriginals(old []*Active, taken []bool, replaced []*Active) {
	type family struct {
		source string
		likeness
	}
	leaving := make(map[family]*Active)
	for i, a := range old {
		if !taken[i] {
			leaving[family{a.Source, mechanism(a.Rule)}] = a
		}
	}
	for i, kept := range replaced {
		if kept == nil || kept.State() != degrade.Closed {
			continue
		}
		f := family{kept.Source, mechanism(kept.Rule)}
		if original := leaving[f]; original != nil && original.born < kept.born && original.Document != kept.Document {
			replaced[i] = original
			delete(leaving, f)
		}
	}
}
