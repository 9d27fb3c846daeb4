package breaker

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/heir"
	"github.com/spillway-go/spillway/internal/keyed"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/scope"
	"github.com/spillway-go/spillway/rules"
)

// A Policy is one version of a breaker's rule.
type Policy struct {
	rule     *rules.Degrade
	issuer   *refusal.Issuer
	keys     *scope.Keys
	onChange func(Change)
	retired  atomic.Bool
}

// NewPolicy returns the policy of a valid rule with its defaults filled in. It calls
// onChange for each change of state: in order, one at a time, and never under a lock.
func NewPolicy(rule *rules.Degrade, issuer *refusal.Issuer, keys *scope.Keys, onChange func(Change)) *Policy {
	return &Policy{rule: rule, issuer: issuer, keys: keys, onChange: onChange}
}

// Retire notes that the policy has been replaced.
func (p *Policy) Retire() { p.retired.Store(true) }

// Retired reports whether the policy has been replaced.
func (p *Policy) Retired() bool { return p.retired.Load() }

func (p *Policy) slow(c *chain.Call) bool {
	return p.rule.SlowAfter > 0 && c.Latency() > p.rule.SlowAfter
}

func (p *Policy) classify(c *chain.Call, o chain.Outcome) (call counts) {
	if o == chain.Ignored || o == chain.Blocked {
		return call
	}
	if p.slow(c) {
		call.slow = 1
	}
	switch o {
	case chain.Canceled:
		call.abandoned = call.slow
	case chain.Failed:
		call.finished, call.failed = 1, 1
	default:
		call.finished = 1
	}
	return call
}

// Circuits are the states of a breaker, for one key or for many. They are safe for
// concurrent use.
type Circuits interface {
	// Bind returns the step that counts in these circuits under p. States and counts
	// carry over; a new open time runs from when a circuit opened.
	Bind(p *Policy) Breaker
	// Keys returns the number of keys that have a circuit of their own.
	Keys() int
	// State returns the state of the only circuit, or [Closed] if there are many.
	State() degrade.State
	// Tripped returns how many circuits are open, and how many half-open.
	Tripped() (open, halfOpen int)

	// open locks a key's circuit. Unless create is set, there may be none.
	open(p *Policy, key keyed.Key, now time.Duration, create bool) visit
	// close unlocks it.
	close(v visit)
	// moved is told of a circuit's change of state, under its lock.
	moved(from, to degrade.State)
	herald() *herald
}

// NewCircuits returns closed circuits. Unless they are for many keys, all calls
// count together.
func NewCircuits(many bool) Circuits {
	if many {
		return newTable()
	}
	return new(single)
}

// A visit is a locked circuit, and the rule that it is to count under.
type visit struct {
	*circuit
	rule   *rules.Degrade
	shard  *keyed.Shard[circuit, struct{}]
	shared bool
}

// A Breaker is the step of a breaker's rule.
type Breaker interface {
	chain.Step
	// State returns the state that a call like c would meet, and whether it is shared
	// with other keys.
	State(c *chain.Call) (state degrade.State, shared bool)
	// Reset closes the circuit for calls like c, and forgets their history. It reports
	// false if the circuit is shared with other keys, and then does nothing.
	Reset(c *chain.Call) bool
}

// A breaker makes every decision under the lock of a circuit.
type breaker struct {
	*Policy
	circuits Circuits
}

func (b *breaker) Enter(c *chain.Call, g *chain.Grant) error {
	g.Key, g.Ticket = b.keys.Of(c), 0
	v := b.circuits.open(b.Policy, g.Key, c.Start(), false)
	if v.circuit == nil {
		b.circuits.close(v)
		return nil
	}
	before := v.phase
	t, turn, ok := v.admit(v.rule, c.Start())
	if announce := b.leave(c, v, before); announce != nil {
		announce()
		c.Restart() // listeners may have held it up
	}
	if !ok {
		return b.issuer.Refuse(c, entry.ReasonBreaker, turn)
	}
	g.Ticket = int64(t)
	return nil
}

func (b *breaker) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	t, call := ticket(g.Ticket), b.classify(c, o)
	if call == (counts{}) && t.phase().state() == degrade.Closed {
		return
	}
	v := b.circuits.open(b.heir(c), g.Key, c.End(), true)
	before := v.phase
	v.settle(v.rule, t, call, c.End())
	if announce := b.leave(c, v, before); announce != nil {
		c.AfterExit(announce)
	}
	if v.shared {
		c.AfterExit(func() { b.issuer.Overflowed(c) })
	}
}

// heir returns the policy that now counts a call which b admitted.
func (b *breaker) heir(c *chain.Call) *Policy {
	if b.Retired() {
		if next, ok := heir.Find(c, func(next *breaker) bool { return next.circuits == b.circuits }); ok {
			return next.Policy
		}
	}
	return b.Policy
}

func (b *breaker) State(c *chain.Call) (state degrade.State, shared bool) {
	v := b.circuits.open(b.Policy, b.keys.Of(c), c.Start(), false)
	defer b.circuits.close(v)
	if v.circuit == nil {
		return degrade.Closed, false
	}
	return v.phase.state(), v.shared
}

func (b *breaker) Reset(c *chain.Call) bool {
	v := b.circuits.open(b.Policy, b.keys.Of(c), c.Start(), true)
	before := v.phase
	if !v.shared {
		v.close(c.Start() - lingers) // it may be forgotten at once
	}
	if announce := b.leave(c, v, before); announce != nil {
		announce()
	}
	return !v.shared
}

// leave unlocks a circuit, and if its state has changed returns what must be called to say so.
func (b *breaker) leave(c *chain.Call, v visit, before phase) (announce func()) {
	from, to := before.state(), v.phase.state()
	if from == to {
		b.circuits.close(v)
		return nil
	}
	n := &notice{Change: Change{Rule: b.issuer.Rule, From: from, To: to}, tell: b.onChange}
	if to == degrade.Open {
		n.OpenFor = v.openFor(v.rule)
	}
	b.circuits.moved(from, to)
	h := b.circuits.herald()
	h.enqueue(n)
	b.circuits.close(v)

	showsKey := b.issuer.KeyOf != nil && !v.shared
	return func() {
		defer h.announce(n)
		n.Resource = c.ResourceName()
		if showsKey { // it may come from the program's code
			n.Key = c.Env().Shorten(b.issuer.KeyOf(c))
		}
	}
}
