package rulebook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/overload"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/throttle"
	"github.com/spillway-go/spillway/rules"
)

// mostBlockedKeys is the length of a rule's list of keys.
const mostBlockedKeys = 10

// A Status is a rule in force, and what it has counted.
type Status struct {
	*Rule
	Name            string
	Matched         bool
	Reasons         []refusal.ReasonCount
	LackedAttribute int64
	MostBlocked     []refusal.KeyCount
	Keys, Waiting   int
	Open, HalfOpen  int
	Overload        overload.Status
	// Limit, Used and State are those of the rule's single states.
	Limit, Used float64
	State       degrade.State
}

// Status returns the rules in force, by their resources and then in chain order.
func (b *Book) Status() []*Status {
	byRule := make(map[*Active]*Status, len(b.active))
	list := make([]*Status, 0, len(b.active))
	for _, a := range b.active {
		s := &Status{Rule: a.listed, Name: a.Name, Matched: a.matched.Load(), LackedAttribute: a.counts.absence.Count()}
		s.Reasons = a.counts.blocks.Counts(a.reasons()...)
		if a.terms().showKeys {
			s.MostBlocked = a.counts.blocks.MostBlocked(mostBlockedKeys)
		}
		if a.cluster != nil {
			s.Waiting = a.cluster.Waiting()
		}
		byRule[a], list = s, append(list, s)
	}

	type use struct {
		*Active
		state
	}
	counted, probe := make(map[use]bool, len(list)), b.config.Env.Probe("", nil)
	whole := []chain.Option{chain.Priority(chain.High)} // a reserve is a part of the limit
	count := func(bound *binding, resource string, exact bool) {
		s := byRule[bound.Active]
		if u := (use{bound.Active, bound.state}); !counted[u] {
			counted[u] = true
			s.addTotals(bound.state)
		}
		if exact && !bound.keyed() {
			probe.Aim(resource, whole)
			s.addSingle(bound, probe)
		}
	}
	for _, p := range b.pages {
		for _, bound := range p.bindings {
			count(bound, p.name, !bound.wide)
		}
	}
	for _, g := range b.groups {
		for _, bound := range g.bindings {
			count(bound, "", bound.shape.shared)
			if bound.gate != nil {
				byRule[bound.Active].Overload = b.config.Monitor.Status(bound.gate)
			}
			for _, h := range bound.homes {
				count(h.binding, "", false)
			}
		}
	}

	slices.SortFunc(list, func(x, y *Status) int {
		if x.where != y.where {
			return strings.Compare(x.where, y.where)
		}
		if order := compare(x.Rule, y.Rule); order != 0 {
			return order
		}
		return strings.Compare(x.Name, y.Name)
	})
	return list
}

// reasons returns why the rule may block a call.
func (a *Active) reasons() (reasons []entry.Reason) {
	if a.wall != nil {
		reasons = append(reasons, a.wall.Reason)
	}
	if a.system != nil {
		reasons = append(reasons, entry.ReasonOverload)
	}
	if a.breaker != nil {
		reasons = append(reasons, entry.ReasonBreaker)
	}
	if a.flow != nil {
		reasons = append(reasons, a.flow.Reason())
	}
	if a.cluster != nil && a.Flow.OnStoreError == rules.BlockAll {
		reasons = append(reasons, entry.ReasonStore)
	}
	return reasons
}

func (s *Status) addTotals(of state) {
	switch {
	case of.limits != nil:
		s.Keys += of.limits.Keys()
		s.Waiting += of.limits.Waiting()
	case of.circuits != nil:
		open, halfOpen := of.circuits.Tripped()
		s.Keys, s.Open, s.HalfOpen = s.Keys+of.circuits.Keys(), s.Open+open, s.HalfOpen+halfOpen
	}
}

func (s *Status) addSingle(bound *binding, c *chain.Call) {
	u := bound.usage(c)
	s.Limit += float64(u.Limit)
	if s.Used += u.Used; s.State != degrade.Open && u.State != degrade.Closed {
		s.State = u.State
	}
}

// A Usage is the state of a rule for one key.
type Usage struct {
	throttle.Usage
	State degrade.State
}

func (b *binding) usage(c *chain.Call) (u Usage) {
	if b.limiter != nil {
		u.Usage = b.limiter.Usage(c)
	} else if b.breaker != nil {
		u.State, u.Shared = b.breaker.State(c)
	}
	return u
}

// A Target is the state of one rule for one key. Its methods may be called at any
// time, and may run the program's code.
type Target struct {
	clusterBinding // its step is nil unless the rule counts in a store
	call           *chain.Call
}

// Find returns the state that a rule has for calls to a resource with these options.
func (b *Book) Find(rule, resource string, opts []chain.Option) (Target, error) {
	a := b.active[rule]
	if a == nil {
		return Target{}, errors.New("no rule in force has this name")
	}
	if a.flow == nil && a.breaker == nil {
		return Target{}, errors.New("it is neither a limit nor a breaker")
	}
	for _, m := range b.matches(resource) {
		i := slices.IndexFunc(m.bindings, func(bound *binding) bool { return bound.Active == a })
		if i < 0 {
			continue
		}
		t := Target{clusterBinding{binding: m.bindings[i]}, b.config.Env.Probe(resource, opts)}
		for _, bound := range m.clusterBindings() {
			if bound.Active == a {
				t.clusterBinding = bound
			}
		}
		return t, nil
	}
	return Target{}, fmt.Errorf("it does not match the resource %q", b.config.Env.Shorten(resource))
}

// Usage returns the state.
func (t Target) Usage() (u Usage, err error) {
	if t.step == nil {
		return t.usage(t.call), nil
	}
	u.Usage, err = t.step.Usage(t.call)
	return u, err
}

// Reset makes the state new.
func (t Target) Reset() error {
	switch b := t.binding; {
	case t.step != nil:
		b.limiter.Reset(t.call)
		return t.step.Reset(t.call)
	case b.shape.kind == kindConcurrency && !isAuto(b.Flow.Limit):
		return errors.New("its permits are held by calls in flight, and come back when those exit")
	case b.limiter != nil && b.limiter.Reset(t.call), b.breaker != nil && b.breaker.Reset(t.call):
		return nil
	}
	return errors.New("it has no room for this key, which counts together with others; raise max_keys")
}

func isAuto(l rules.Limit) bool {
	_, _, ok := l.Auto()
	return ok
}
