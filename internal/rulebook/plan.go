package rulebook

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/rules"
)

// plan compiles the bindings of a resource.
func (b *Book) plan(bindings []*binding, observers map[*binding]bool) *chain.Plan {
	bindings = slices.Clone(bindings)
	slices.SortFunc(bindings, byRule)

	links := make([]chain.Link, 0, len(bindings)+len(observers))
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
		case bound.breaker != nil:
			link.Step = bound.breaker
		case bound.cluster != nil:
		case bound.limiter != nil:
			link.Step, link.Needs = bound.limiter, bound.limiter.Needs()
		case bound.Priority != nil:
			priorities = append(priorities, bound.Active)
		}
		if link.Step != nil && (!t.isDefault || others.yield(&link, bound.shape, bindings)) {
			links = append(links, link)
		}
	}
	for _, bound := range clusterBindings(bindings) {
		link := chain.Link{Rule: bound.Name, Applies: bound.applies, DryRun: bound.Flow.DryRun}
		if !bound.Flow.Default || others.yield(&link, bound.shape, bindings) {
			links = append(links, bound.links(link)...)
		}
	}
	for o := range observers {
		links = append(links, chain.Link{Step: o.limiter.Observer()})
	}
	return b.config.Env.NewPlan(links, levelOf(priorities))
}

// rivals are the rules that keep defaults from applying, by what they must have in
// common with them.
type rivals map[shape][]*Active

// yield keeps a default's link to the calls that no rival applies to. It reports
// false if there are none of those.
func (r *rivals) yield(link *chain.Link, s shape, bindings []*binding) bool {
	if *r == nil {
		*r = rivalsAmong(bindings)
	}
	others := (*r)[shape{kind: s.kind, shared: s.shared, per: s.per}]
	if len(others) == 0 {
		return true
	}
	link.Applies = both(link.Applies, func(c *chain.Call) bool {
		return !slices.ContainsFunc(others, func(a *Active) bool { return a.applies(c) })
	})
	return !slices.ContainsFunc(others, func(a *Active) bool { return a.applies == nil })
}

func rivalsAmong(bindings []*binding) rivals {
	r := make(rivals)
	for _, b := range bindings {
		if t := b.terms(); t.isDefault || t.isDry || b.shape.relate != "" {
			continue
		}
		s := shape{kind: b.shape.kind, shared: b.shape.shared, per: b.shape.per}
		r[s] = append(r[s], b.Active)
		if s.kind == kindBreaker { // it has an off switch too
			s.kind = kindSwitch
			r[s] = append(r[s], b.Active)
		}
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
	return func(c *chain.Call) chain.Level {
		for _, a := range priorities {
			if a.applies == nil || a.applies(c) {
				return levels[a.Priority.Level]
			}
		}
		return chain.Normal
	}
}

// mostCachedLinks bounds the plans that are kept for sharing. Callers choose the
// names, and with them how many sets of patterns they match.
const mostCachedLinks = 1 << 16

// A planCache holds the plans that consist of wide rules only. Resources that match
// the same rules share one, and those with no chain of their own need not compile
// it on every call.
type planCache struct {
	mu    sync.RWMutex
	plans map[string]*chain.Plan // by the ids of their bindings
	links int
}

func newPlanCache() *planCache { return &planCache{plans: make(map[string]*chain.Plan)} }

func (b *Book) sharedPlan(bindings []*binding) *chain.Plan {
	key := make([]byte, 0, 64)
	for _, bound := range bindings {
		key = binary.AppendUvarint(key, bound.id)
	}
	c := b.plans
	c.mu.RLock()
	plan := c.plans[string(key)]
	c.mu.RUnlock()
	if plan != nil {
		return plan
	}

	plan = b.plan(bindings, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links += len(bindings); c.links > mostCachedLinks {
		clear(c.plans)
		c.links = len(bindings)
	}
	c.plans[string(key)] = plan
	return plan
}
