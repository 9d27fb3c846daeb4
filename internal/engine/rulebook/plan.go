package rulebook

import (
	"slices"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// A compiled is a plan, and the rules in it that apply to every call.
type compiled struct {
	*chain.Plan
	always []*Active
}

// A placed is a link on its way into a plan.
type placed struct {
	chain.Link
	rule *Active
}

// plan compiles the rules of a resource. A rule that several of its routes match counts it
// once, under the first.
func (b *Book) plan(resource string) compiled {
	var local, remote []placed
	var observers []*binding
	var levels []func(*chain.Call) chain.Level
	var always []*Active
	seen := make(map[*Active]bool)
	for _, m := range b.matches(resource) {
		var others rivals
		place := func(bound *binding) (p placed, ok bool) {
			t := bound.Common
			p = placed{chain.Link{Rule: bound.Name, Applies: bound.applies, DryRun: t.DryRun}, bound.Active}
			if seen[bound.Active] || t.Default && !others.yield(&p, m.bindings) {
				return p, false
			}
			seen[bound.Active] = true
			if p.Applies == nil || bound.condition == nil && len(bound.Spec.Only)+len(bound.Spec.Except) > 0 {
				always = append(always, bound.Active)
			}
			if bound.keyed() {
				p.Needs = chain.NeedsOptions
			}
			return p, true
		}
		for _, bound := range m.bindings {
			if bound.Spec.Stored {
				continue
			}
			if p, ok := place(bound); ok {
				for _, link := range bound.bound.Links(p.Link, "") {
					local = append(local, placed{link, p.rule})
				}
			}
		}
		for _, bound := range m.stored() {
			if p, ok := place(bound.binding); ok {
				for _, link := range bound.bound.Links(p.Link, bound.storeID()) {
					remote = append(remote, placed{link, p.rule})
				}
			}
		}
		for _, o := range m.observers {
			if !slices.Contains(observers, o) {
				observers = append(observers, o)
			}
		}
		levels = append(levels, levelOf(m.bindings))
	}
	slices.SortFunc(local, func(x, y placed) int { return inChainOrder(x.rule, y.rule) })

	links := make([]chain.Link, 0, len(local)+len(remote)+len(observers))
	needs := make([]rules.Match, 0, cap(links)) // one for each link
	for _, p := range append(local, remote...) {
		links, needs = append(links, p.Link), append(needs, p.rule.needs())
	}
	for _, o := range observers {
		links, needs = append(links, chain.Link{Step: o.bound.(kind.Observer).Observer()}), append(needs, nil)
	}
	var sieve chain.Index
	if s := scope.NewSieve(needs); s.Sifts() {
		sieve = s
	}
	return compiled{b.config.Env.NewPlan(links, lowestOf(levels), sieve), always}
}

// needs returns a map that a call must match for the rule to apply.
func (r *Rule) needs() rules.Match {
	if len(r.Spec.Only) > 0 && len(r.Common.When) == 0 {
		return r.Spec.Only
	}
	return r.Common.When
}

// firstOf returns a search for the first of some rules that applies to a call, however
// servers read it: they are asked whether the call gets a favor. It gives nil for none.
func firstOf(list []*Active) func(*chain.Call) *Active {
	needs := make([]rules.Match, len(list))
	for i, a := range list {
		needs[i] = a.needs()
	}
	sieve := scope.NewSieve(needs)
	return func(c *chain.Call) *Active {
		if i := sieve.First(c, func(i int) bool { return list[i].condition.MustHold(c) }); i >= 0 {
			list[i].noteMatch()
			return list[i]
		}
		return nil
	}
}

// rivals are the rules that keep defaults from applying, by what they must have in
// common with them.
type rivals map[shape]rivalry

type rivalry struct {
	first func(*chain.Call) *Active
	total bool // one of them applies to every call
}

// yield keeps a default's link to the calls that no rival applies to. It reports
// false if there are none of those.
func (r *rivals) yield(p *placed, bindings []*binding) bool {
	if *r == nil {
		*r = rivalsAmong(bindings)
	}
	others := r.of(p.rule.shape)
	if others.first != nil {
		p.Applies = both(p.Applies, func(c *chain.Call) bool { return others.first(c) == nil })
	}
	p.Applies = p.rule.noting(p.Applies)
	return !others.total
}

func (r rivals) of(s shape) rivalry {
	return r[shape{Shape: kind.Shape{Class: s.Class, Shared: s.Shared}, Per: s.Per}]
}

func rivalsAmong(bindings []*binding) rivals {
	lists := make(map[shape][]*Active)
	for _, b := range bindings {
		if t := b.Common; t.Default || t.DryRun || b.shape.Relate != "" {
			continue
		}
		s := shape{Shape: kind.Shape{Class: b.shape.Class, Shared: b.shape.Shared}, Per: b.shape.Per}
		lists[s] = append(lists[s], b.Active)
		if b.Spec.AlsoReplaces != "" {
			s.Class = b.Spec.AlsoReplaces
			lists[s] = append(lists[s], b.Active)
		}
	}
	r := make(rivals, len(lists))
	for s, list := range lists {
		r[s] = rivalry{firstOf(list), slices.ContainsFunc(list, func(a *Active) bool { return a.condition == nil })}
	}
	return r
}

// levelOf returns what priority rules say of a call, or nil if there are none.
func levelOf(bindings []*binding) func(*chain.Call) chain.Level {
	var priorities []*Active
	for _, b := range bindings {
		if b.Spec.Level != nil {
			priorities = append(priorities, b.Active)
		}
	}
	if len(priorities) == 0 {
		return nil
	}
	slices.SortFunc(priorities, func(a, b *Active) int { return int(*b.Spec.Level - *a.Spec.Level) })
	highest := firstOf(priorities)
	return func(c *chain.Call) chain.Level {
		if a := highest(c); a != nil {
			return *a.Spec.Level
		}
		return chain.Normal
	}
}

// lowestOf returns the lowest of the priorities that a call has on each of its routes.
func lowestOf(levels []func(*chain.Call) chain.Level) func(*chain.Call) chain.Level {
	if len(levels) == 1 {
		return levels[0]
	}
	return func(c *chain.Call) chain.Level {
		lowest := chain.High
		for _, levelOf := range levels {
			level := chain.Normal
			if levelOf != nil {
				level = levelOf(c)
			}
			lowest = min(lowest, level)
		}
		return lowest
	}
}
