package rulebook

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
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
	policy    kind.Policy

	// Calls never read the rest.
	listed      *Rule   // the latest rule that is equal to it
	seen        uint64  // the latest revision that has it
	predecessor *Active // only until it is compiled
	succeeded   bool
	table       kind.State // the one table of a rule with keys and exact names
}

// counts pass from a rule to its next version.
type counts struct {
	blocks  refusal.Tally
	absence scope.Absence
}

// A binding is a rule with the state that it counts in. It is never modified once
// it is in force.
type binding struct {
	*Active
	state kind.State
	born  uint64 // the revision that made the state
	bound kind.Binding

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
	t := a.Common
	if a.counts == nil {
		a.counts = new(counts)
	}
	if a.wide || a.keyed() || a.Spec.Stored || len(t.When)+len(t.Unless)+len(a.Spec.Only)+len(a.Spec.Except) > 0 {
		a.scope = a.Resources()
	}
	a.condition = scope.NewCondition(t.When, t.Unless, a.scope)
	if a.condition != nil {
		a.applies = a.condition.MayHold
	}
	if a.isForInbound() {
		a.applies = both(a.applies, isInbound)
	}
	if !t.Default { // a default has not applied until its rivals have been asked
		a.applies = a.noting(a.applies)
	}
	issuer := &refusal.Issuer{Rule: a.Name, DryRun: t.DryRun, Tally: &a.counts.blocks, OnOverflow: b.config.OnOverflow}

	var keys *scope.Keys
	if a.scope != nil {
		keys = &scope.Keys{
			Per: t.Per, Resources: a.scope, Shared: a.shape.Shared, Seed: b.config.Env.Seed, NetworkBits: b.config.NetworkBits, Absence: &a.counts.absence,
			VirtualTime: b.config.VirtualTime,
			OnAbsent: func(c *chain.Call, attribute string) {
				b.config.OnAbsent(c.ResourceName(), a.Name, attribute)
				c.Restart()
			},
		}
		if t.ShowKeys && a.keyed() {
			issuer.KeyOf = keys.Text
		}
	}

	if narrower := scope.NewCondition(a.Spec.Only, a.Spec.Except, a.scope); narrower != nil {
		a.applies = both(a.applies, narrower.MayHold)
	}
	a.policy = a.kind.Compile(a.Written, issuer, keys)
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

func (a *Active) keyed() bool { return a.shape.Per != "" }

// bind makes a count in a state from now on.
func (b *Book) bind(a *Active, s kind.State, born uint64, now time.Duration) *binding {
	b.bindings++
	return &binding{Active: a, state: s, bound: a.policy.Bind(s, now), born: born, id: b.bindings}
}

// at returns the binding in which a wide rule counts a resource, passing over the
// homes whose states are taken.
func (w *binding) at(resource string, taken func(kind.State) bool) *binding {
	for _, h := range w.homes {
		if (h.state == w.state || !taken(h.state)) && h.covers.Match(resource) {
			return h.binding
		}
	}
	return w
}
