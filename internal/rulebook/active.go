package rulebook

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/breaker"
	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/overload"
	"github.com/spillway-go/spillway/internal/pattern"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/scope"
	"github.com/spillway-go/spillway/internal/throttle"
)

// An Active is a rule in force, compiled.
type Active struct {
	*Rule
	// Name is unique in the book: the given name, or one derived from the content.
	Name string

	counts    *counts
	matched   atomic.Bool      // it has applied to a call
	scope     *scope.Resources // nil if calls can be taken as they come
	condition *scope.Condition
	applies   func(*chain.Call) bool // nil for all calls
	flow      *throttle.Policy
	cluster   *throttle.ClusterPolicy // flow is then its local policy
	breaker   *breaker.Policy
	system    *overload.Policy
	wall      *refusal.Wall

	// Calls never read the rest.
	listed      *Rule   // the latest rule that is equal to it
	seen        uint64  // the latest revision that has it
	predecessor *Active // only until it is compiled
	succeeded   bool
	table       state // the one table of a rule with keys and exact names
}

// counts pass from a rule to its next version.
type counts struct {
	blocks  refusal.Tally
	absence scope.Absence
}

// A state is what a rule has counted. It is zero for the kinds that count nothing.
type state struct {
	limits   throttle.State
	circuits breaker.Circuits
	shedder  *overload.Shedder
}

// A binding is a rule with the state that it counts in. It is never modified once
// it is in force.
type binding struct {
	*Active
	state   state
	born    uint64 // the revision that made the state
	limiter throttle.Limiter
	breaker breaker.Breaker
	gate    *overload.Gate

	id    uint64 // unique in the book
	homes []home
}

// A home is where a wide rule counts the resources that it took over from another
// one. States are known by hash, so they cannot be sorted out and moved.
type home struct {
	covers *pattern.List
	*binding
}

func (b *Book) compile(a *Active) {
	t := a.terms()
	if a.counts == nil {
		a.counts = new(counts)
	}
	if a.wide || a.keyed() || a.Access != nil || len(t.when)+len(t.unless) > 0 || a.Flow != nil && a.Flow.Cluster {
		a.scope = a.Resources()
	}
	a.condition = scope.NewCondition(t.when, t.unless, a.scope)
	if a.condition != nil {
		a.applies = a.condition.MayHold
	}
	if a.isForInbound() {
		a.applies = both(a.applies, isInbound)
	}
	if !t.isDefault { // a default has not applied until its rivals have been asked
		a.applies = a.noting(a.applies)
	}
	issuer := &refusal.Issuer{Rule: a.Name, DryRun: t.isDry, Tally: &a.counts.blocks, OnOverflow: b.config.OnOverflow}

	var keys *scope.Keys
	if a.scope != nil {
		keys = &scope.Keys{
			Per: t.per, Resources: a.scope, Shared: a.shape.shared, Seed: b.config.Env.Seed, NetworkBits: b.config.NetworkBits, Absence: &a.counts.absence,
			VirtualTime: b.config.VirtualTime,
			OnAbsent: func(c *chain.Call, attribute string) {
				b.config.OnAbsent(c.ResourceName(), a.Name, attribute)
				c.Restart()
			},
		}
		if t.showKeys && a.keyed() {
			issuer.KeyOf = keys.Text
		}
	}

	switch {
	case a.Flow != nil && a.Flow.Cluster && b.config.Store != nil:
		a.cluster = throttle.NewClusterPolicy(a.Flow, issuer, keys, b.config.Origin, b.config.Store)
		a.flow = a.cluster.Local
	case a.Flow != nil:
		a.flow = throttle.NewPolicy(a.Flow, issuer, keys, b.config.Origin)
	case a.Degrade != nil:
		if a.shape.kind == kindBreaker {
			a.breaker = breaker.NewPolicy(a.Degrade, issuer, keys, b.config.OnChange)
		}
		if a.Degrade.SwitchedOff {
			a.wall = &refusal.Wall{Issuer: issuer, Reason: entry.ReasonSwitchedOff}
		}
	case a.Access != nil:
		a.wall = &refusal.Wall{Issuer: issuer, Reason: entry.ReasonAccess}
		a.applies = both(a.applies, scope.NewCondition(a.Access.Deny, a.Access.Allow, a.scope).MayHold)
	case a.System != nil && b.config.Monitor != nil:
		a.system = overload.NewPolicy(a.System, issuer)
	}
}

// noting returns a test that also notes when it is passed. Nil stays nil: a rule for all
// calls has applied once a call has asked for its plan.
func (a *Active) noting(applies func(*chain.Call) bool) func(*chain.Call) bool {
	if applies == nil {
		return nil
	}
	return func(c *chain.Call) bool {
		if !applies(c) {
			return false
		}
		a.noteMatch()
		return true
	}
}

func (a *Active) noteMatch() {
	if !a.matched.Load() { // a store would take the cache line from other processors
		a.matched.Store(true)
	}
}

func isInbound(c *chain.Call) bool { return c.Attr("direction") == "inbound" }

// both returns the test that two tests pass. Nil is the one that all calls pass.
func both(first, second func(*chain.Call) bool) func(*chain.Call) bool {
	if first == nil {
		return second
	}
	return func(c *chain.Call) bool { return first(c) && second(c) }
}

func (a *Active) retire(now time.Duration) {
	if a.flow != nil {
		a.flow.Retire(now)
	}
	if a.breaker != nil {
		a.breaker.Retire()
	}
}

func (a *Active) keyed() bool { return a.shape.per != "" }

func (a *Active) newState(many bool) (s state) {
	switch {
	case a.flow != nil:
		s.limits = a.flow.NewState(many)
	case a.breaker != nil:
		s.circuits = breaker.NewCircuits(many)
	case a.system != nil:
		s.shedder = new(overload.Shedder)
	}
	return s
}

// bind makes a count in a state from now on.
func (b *Book) bind(a *Active, s state, born uint64, now time.Duration) *binding {
	b.bindings++
	bound := &binding{Active: a, state: s, born: born, id: b.bindings}
	switch {
	case s.limits != nil:
		bound.limiter = s.limits.Bind(a.flow, now)
	case s.circuits != nil:
		bound.breaker = s.circuits.Bind(a.breaker)
	case s.shedder != nil:
		bound.gate = b.config.Monitor.Bind(a.system, s.shedder)
	}
	return bound
}

// at returns the binding in which a wide rule counts a resource, passing over the
// homes whose states are taken.
func (w *binding) at(resource string, taken func(state) bool) *binding {
	for _, h := range w.homes {
		if (h.state == w.state || !taken(h.state)) && h.covers.Match(resource) {
			return h.binding
		}
	}
	return w
}
