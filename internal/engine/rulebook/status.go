package rulebook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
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
	kind.Report
	// Usage is the sum of the rule's single states, or for circuits the worst. Limit is the sum of
	// their limits, which an integer may not hold.
	Usage kind.Usage
	Limit float64
}

// Status returns the rules in force, by their resources and then in chain order.
func (b *Book) Status() []*Status {
	byRule := make(map[*Active]*Status, len(b.active))
	list := make([]*Status, 0, len(b.active))
	for _, a := range b.active {
		s := &Status{Rule: a.listed, Name: a.Name, Matched: a.matched.Load(), LackedAttribute: a.counts.absence.Count()}
		s.Reasons = a.counts.blocks.Counts(a.policy.Reasons()...)
		if a.Common.ShowKeys {
			s.MostBlocked = a.counts.blocks.MostBlocked(mostBlockedKeys)
		}
		a.policy.Report(&s.Report)
		byRule[a], list = s, append(list, s)
	}

	type use struct {
		*Active
		kind.State
	}
	counted, probe := make(map[use]bool, len(list)), b.config.Env.Query("", nil)
	whole := []chain.Option{chain.Priority(chain.High)} // a reserve is a part of the limit
	count := func(bound *binding, resource string, exact bool) {
		s := byRule[bound.Active]
		if u := (use{bound.Active, bound.state}); bound.state != nil && !counted[u] {
			counted[u] = true
			bound.state.Report(&s.Report)
		}
		if exact && !bound.keyed() {
			probe.Reset(resource, whole)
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
			count(bound, "", bound.shape.Shared)
			for _, h := range bound.homes {
				count(h.binding, "", false)
			}
		}
	}

	slices.SortFunc(list, func(x, y *Status) int {
		if x.identity.Resources != y.identity.Resources {
			return strings.Compare(x.identity.Resources, y.identity.Resources)
		}
		if order := compare(x.Rule, y.Rule); order != 0 {
			return order
		}
		return strings.Compare(x.Name, y.Name)
	})
	return list
}

func (s *Status) addSingle(b *binding, c *chain.Call) {
	inspector, ok := b.bound.(kind.Inspector)
	if !ok {
		return
	}
	u, _ := inspector.Usage(c, "") // only a store can fail
	s.Limit += float64(u.Limit)
	s.Usage.Used += u.Used
	s.Usage.Open = s.Usage.Open || u.Open
	s.Usage.HalfOpen = s.Usage.HalfOpen || u.HalfOpen
}

// A Target is the state of one rule for one key. Its methods may be called at any
// time, and may run the program's code.
type Target struct {
	inspector kind.Inspector
	storeID   string
	call      *chain.Call
}

// Find returns the state that a rule has for calls to a resource with these options.
func (b *Book) Find(rule, resource string, opts []chain.Option) (Target, error) {
	a := b.active[rule]
	if a == nil {
		return Target{}, errors.New("no rule in force has this name")
	}
	for _, m := range b.matches(resource) {
		i := slices.IndexFunc(m.bindings, func(bound *binding) bool { return bound.Active == a })
		if i < 0 {
			continue
		}
		inspector, ok := m.bindings[i].bound.(kind.Inspector)
		if !ok {
			return Target{}, errors.New("it is neither a limit nor a breaker")
		}
		t := Target{inspector: inspector, call: b.config.Env.Query(resource, opts)}
		for _, stored := range m.stored() {
			if stored.Active == a {
				t.storeID = stored.storeID()
			}
		}
		return t, nil
	}
	return Target{}, fmt.Errorf("it does not match the resource %q", b.config.Env.Shorten(resource))
}

// Usage returns the state.
func (t Target) Usage() (kind.Usage, error) { return t.inspector.Usage(t.call, t.storeID) }

// Reset makes the state new.
func (t Target) Reset() error { return t.inspector.Reset(t.call, t.storeID) }
