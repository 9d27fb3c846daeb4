package rulebook

import (
	"slices"

	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/scope"
	"github.com/spillway-go/spillway/rules"
)

// plan compiles the bindings of a resource.
func (b *Book) plan(bindings []*binding, observers map[*binding]bool) *chain.Plan {
	bindings = slices.Clone(bindings)
	slices.SortFunc(bindings, byRule)

	links := make([]chain.Link, 0, len(bindings)+len(observers))
	needs := make([]rules.Match, 0, cap(links)) // one for each link
	var priorities []*Active
	var others rivals
	for _, bound := range bindings {
		t := bound.terms()
		link := chain.Link{Rule: bound.Name, Applies: bound.applies, DryRun: t.isDry}
		if bound.keyed() {
			link.Needs = chain.NeedsOptions
		}
		switch {
		case bound.wall != nil:
			link.Step = bound.wall
		case bound.gate != nil:
			link.Step, link.Needs = bound.gate, chain.NeedsOptions
		case bound.breaker != nil:
			link.Step = bound.breaker
		case bound.cluster != nil:
		case bound.limiter != nil:
			link.Step, link.Needs = bound.limiter, bound.limiter.Needs()
		case bound.Priority != nil:
			priorities = append(priorities, bound.Active)
		}
		if link.Step != nil && (!t.isDefault || others.yield(&link, bound.shape, bindings)) {
			links, needs = append(links, link), append(needs, bound.needs())
		}
	}
	for _, bound := range clusterBindings(bindings) {
		link := chain.Link{Rule: bound.Name, Applies: bound.applies, DryRun: bound.Flow.DryRun}
		if !bound.Flow.Default || others.yield(&link, bound.shape, bindings) {
			for _, link := range bound.links(link) {
				links, needs = append(links, link), append(needs, bound.needs())
			}
		}
	}
	for o := range observers {
		links, needs = append(links, chain.Link{Step: o.limiter.Observer()}), append(needs, nil)
	}
	var sieve chain.Sieve
	if s := scope.NewSieve(needs); s.Sifts() {
		sieve = s
	}
	return b.config.Env.NewPlan(links, levelOf(priorities), sieve)
}

// needs returns a map that a call must match for the rule to apply.
func (r *Rule) needs() rules.Match {
	if r.Access != nil && len(r.Access.Deny) > 0 {
		return r.Access.Deny
	}
	return r.terms().when
}

// firstOf returns a search for the first of some rules that applies to a call. It gives nil
// for none.
func firstOf(list []*Active) func(*chain.Call) *Active {
	needs := make([]rules.Match, len(list))
	for i, a := range list {
		needs[i] = a.needs()
	}
	sieve := scope.NewSieve(needs)
	return func(c *chain.Call) *Active {
		if i := sieve.First(c, func(i int) bool { return list[i].applies == nil || list[i].applies(c) }); i >= 0 {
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
func (r *rivals) yield(link *chain.Link, s shape, bindings []*binding) bool {
	if *r == nil {
		*r = rivalsAmong(bindings)
	}
	others, ok := (*r)[shape{kind: s.kind, shared: s.shared, per: s.per}]
	if ok {
		link.Applies = both(link.Applies, func(c *chain.Call) bool { return others.first(c) == nil })
	}
	return !others.total
}

func rivalsAmong(bindings []*binding) rivals {
	lists := make(map[shape][]*Active)
	for _, b := range bindings {
		if t := b.terms(); t.isDefault || t.isDry || b.shape.relate != "" {
			continue
		}
		s := shape{kind: b.shape.kind, shared: b.shape.shared, per: b.shape.per}
		lists[s] = append(lists[s], b.Active)
		if s.kind == kindBreaker { // it has an off switch too
			s.kind = kindSwitch
			lists[s] = append(lists[s], b.Active)
		}
	}
	r := make(rivals, len(lists))
	for s, list := range lists {
		r[s] = rivalry{firstOf(list), slices.ContainsFunc(list, func(a *Active) bool { return a.applies == nil })}
	}
	return r
}

var levels = map[rules.Level]chain.Level{rules.Low: chain.Low, rules.Normal: chain.Normal, rules.High: chain.High}

// levelOf returns what priority rules say of a call, or nil if there are none.
func levelOf(priorities []*Active) func(*chain.Call) chain.Level {
	if len(priorities) == 0 {
		return nil
	}
	slices.SortFunc(priorities, func(a, b *Active) int { return int(levels[b.Priority.Level] - levels[a.Priority.Level]) })
	highest := firstOf(priorities)
	return func(c *chain.Call) chain.Level {
		if a := highest(c); a != nil {
			return levels[a.Priority.Level]
		}
		return chain.Normal
	}
}
