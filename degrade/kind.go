package degrade

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// NewKind connects this package to a Guard, which calls it. A program cannot use it.
func NewKind(host *kind.Host) kind.Kind { return degradeKind{host} }

// degradeKind is the [kind.Kind] of [rules.Degrade].
type degradeKind struct{ host *kind.Host }

func (degradeKind) Spec(rule rules.Rule) kind.Spec {
	d := rule.(*rules.Degrade)
	switchRank := 1.0
	if d.SwitchedOff {
		switchRank = 0 // it refuses every call, so no breaker needs to be asked
	}
	spec := kind.Spec{
		Shape:    kind.Shape{Class: "switch", Shared: d.Shared},
		Rank:     kind.Rank{switchRank, d.ErrorRatio, float64(d.ErrorCount), float64(d.ConsecutiveErrors), d.SlowRatio},
		Triggers: kind.Triggers{d.ErrorRatio > 0, d.ErrorCount > 0, d.ConsecutiveErrors > 0, d.SlowRatio > 0},
		Inputs:   kind.Inputs{Latency: d.SlowRatio > 0, Outcome: d.ErrorRatio > 0 || d.ErrorCount > 0 || d.ConsecutiveErrors > 0},
	}
	if d.HasTrigger() {
		spec.Shape.Class = "breaker"
		spec.AlsoReplaces = "switch" // a breaker has an off switch too
	}
	return spec
}

func (degradeKind) Check(rules.Rule) error { return nil }

func (k degradeKind) Compile(rule rules.Rule, issuer *refusal.Issuer, keys *scope.Keys) kind.Policy {
	d := rule.(*rules.Degrade)
	var offSwitch kind.Stateless
	if d.SwitchedOff {
		offSwitch.Block = &refusal.BlockAll{Issuer: issuer, Reason: entry.ReasonSwitchedOff}
	}
	if !d.HasTrigger() {
		return offSwitch
	}
	return &policy{rule: d, offSwitch: offSwitch, issuer: issuer, keys: keys, onChange: k.host.OnCircuit}
}

// A policy is one version of a rule that has a trigger. It implements [kind.Policy].
type policy struct {
	rule      *rules.Degrade
	offSwitch kind.Stateless
	issuer    *refusal.Issuer
	keys      *scope.Keys
	onChange  func(kind.CircuitChange) // nil if no one listens
	retired   atomic.Bool
}

func (p *policy) Reasons() []entry.Reason { return append(p.offSwitch.Reasons(), entry.ReasonBreaker) }

func (*policy) NewState(many bool) kind.State {
	if many {
		return newTable()
	}
	return new(single)
}

// Bind leaves the circuits as they are, with their states and counts. If the rule's OpenFor has
// changed, the new value counts from when each circuit opened.
func (p *policy) Bind(state kind.State, _ time.Duration) kind.Binding {
	b := &breaker{policy: p, circuits: state.(circuitSet)}
	return &binding{breaker: b, step: b.circuits.bind(b)}
}

func (p *policy) Retire(time.Duration) { p.retired.Store(true) }

// Retired implements [keyed.Policy].
func (p *policy) Retired() bool { return p.retired.Load() }

func (*policy) Report(*kind.Report) {}

// A binding implements [kind.Binding], and through its breaker [kind.Inspector].
type binding struct {
	*breaker
	step chain.Step // the breaker, or a fastBreaker in front of it
}

// Links leaves the breaker out while the rule is switched off. The circuits keep their states
// until the rule is switched on again.
func (b *binding) Links(link chain.Link, _ string) []chain.Link {
	if b.rule.SwitchedOff {
		return b.offSwitch.Links(link, "")
	}
	link.Step = b.step
	return []chain.Link{link}
}
