package degrade

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// A policy is one version of a breaker's rule.
type policy struct {
	rule      *rules.Degrade
	offSwitch kind.Stateless
	issuer    *refusal.Issuer
	keys      *scope.Keys
	onChange  func(kind.CircuitChange)
	retired   atomic.Bool
}

func (p *policy) Reasons() []entry.Reason { return append(p.offSwitch.Reasons(), entry.ReasonBreaker) }

func (*policy) NewState(many bool) kind.State {
	if many {
		return newTable()
	}
	return new(single)
}

// Bind carries states and counts over. A new open time runs from when a circuit opened.
func (p *policy) Bind(state kind.State, _ time.Duration) kind.Binding {
	b := &binding{breaker: &breaker{p, state.(circuits)}}
	b.step = b.circuits.bind(b.breaker)
	return b
}

func (p *policy) Retire(time.Duration) { p.retired.Store(true) }

func (*policy) Report(*kind.Report) {}

// Retired reports whether the policy has been replaced.
func (p *policy) Retired() bool { return p.retired.Load() }

func (p *policy) slow(c *chain.Call) bool {
	return p.rule.SlowAfter > 0 && c.Latency() > p.rule.SlowAfter
}

func (p *policy) classify(c *chain.Call, o chain.Outcome) (call counts) {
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

// circuits are the states of a breaker, for one key or for many. They are safe for
// concurrent use.
type circuits interface {
	kind.State
	// bind makes b's policy the one that counts here, and returns b's step.
	bind(b *breaker) chain.Step
	// open locks a key's circuit. Unless create is set, there may be none.
	open(p *policy, key keyed.Key, now time.Duration, create bool) visit
	// close unlocks it.
	close(v visit)
	// moved is told of a circuit's change of state, under its lock.
	moved(from, to State)
	herald() *herald
}

// A visit is a locked circuit, and the rule that it is to count under.
type visit struct {
	*circuit
	rule   *rules.Degrade
	shard  *keyed.Shard[circuit, struct{}]
	shared bool
}

// A binding is a breaker, and the step by which calls reach it.
type binding struct {
	*breaker
	step chain.Step
}

// Links leaves the breaker out while it is switched off. It keeps its state meanwhile.
func (b *binding) Links(link chain.Link, _ string) []chain.Link {
	if b.offSwitch.Wall != nil {
		return b.offSwitch.Links(link, "")
	}
	link.Step = b.step
	return []chain.Link{link}
}

// A breaker makes every decision under the lock of a circuit.
type breaker struct {
	*policy
	circuits circuits
}

func (b *breaker) Enter(c *chain.Call, g *chain.Grant) error {
	g.Key, g.Ticket = b.keys.Of(c), 0
	v := b.circuits.open(b.policy, g.Key, c.Start(), false)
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
	if call == (counts{}) && t.phase().state() == Closed {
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
func (b *breaker) heir(c *chain.Call) *policy {
	if b.Retired() {
		if next, ok := chain.Successor(c, func(next *breaker) bool { return next.circuits == b.circuits }); ok {
			return next.policy
		}
	}
	return b.policy
}

func (b *breaker) Usage(c *chain.Call, _ string) (kind.Usage, error) {
	v := b.circuits.open(b.policy, b.keys.Of(c), c.Start(), false)
	defer b.circuits.close(v)
	if v.circuit == nil {
		return kind.Usage{}, nil
	}
	state := v.phase.state()
	return kind.Usage{Open: state == Open, HalfOpen: state == HalfOpen, Overflow: v.shared}, nil
}

// Reset closes the circuit for calls like c, and forgets their history.
func (b *breaker) Reset(c *chain.Call, _ string) error {
	v := b.circuits.open(b.policy, b.keys.Of(c), c.Start(), true)
	before := v.phase
	if !v.shared {
		v.close(c.Start() - lingers) // it may be forgotten at once
	}
	if announce := b.leave(c, v, before); announce != nil {
		announce()
	}
	if v.shared {
		return kind.ErrOverflow
	}
	return nil
}

// leave unlocks a circuit, and if its state has changed returns what must be called to say so.
func (b *breaker) leave(c *chain.Call, v visit, before phase) (announce func()) {
	from, to := before.state(), v.phase.state()
	if from == to {
		b.circuits.close(v)
		return nil
	}
	b.circuits.moved(from, to)
	if b.onChange == nil {
		b.circuits.close(v)
		return nil
	}
	n := &notice{CircuitChange: kind.CircuitChange{Rule: b.issuer.Rule, From: uint8(from), To: uint8(to)}, tell: b.onChange}
	if to == Open {
		n.OpenFor = v.openFor(v.rule)
	}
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
