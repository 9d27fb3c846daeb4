package degrade

import (
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// NewKind returns what enforces [rules.Degrade]. A Guard calls it; programs have no need to.
func NewKind(host *kind.Host) kind.Kind { return breakers{host} }

type breakers struct{ host *kind.Host }

func (breakers) Spec(rule rules.Rule) kind.Spec {
	d := rule.(*rules.Degrade)
	spec := kind.Spec{
		Shape:    kind.Shape{Class: "switch", Shared: d.Shared},
		Stage:    kind.StageBreaker,
		Rank:     [4]float64{d.ErrorRatio, float64(d.ErrorCount), float64(d.ConsecutiveErrors), d.SlowRatio},
		Triggers: kind.Bits(d.ErrorRatio > 0, d.ErrorCount > 0, d.ConsecutiveErrors > 0, d.SlowRatio > 0),
	}
	if d.HasTrigger() {
		spec.Shape.Class, spec.AlsoReplaces = "breaker", "switch" // a breaker has an off switch too
	}
	if d.SwitchedOff {
		spec.Stage = kind.StageSwitch
	}
	if d.SlowRatio > 0 {
		spec.Inputs |= kind.Latency
	}
	if d.ErrorRatio > 0 || d.ErrorCount > 0 || d.ConsecutiveErrors > 0 {
		spec.Inputs |= kind.Outcome
	}
	return spec
}

func (breakers) Check(rules.Rule) error { return nil }

func (b breakers) Compile(rule rules.Rule, issuer *refusal.Issuer, keys *scope.Keys) kind.Policy {
	d := rule.(*rules.Degrade)
	var offSwitch kind.Stateless
	if d.SwitchedOff {
		offSwitch.Wall = &refusal.BlockAll{Issuer: issuer, Reason: entry.ReasonSwitchedOff}
	}
	if !d.HasTrigger() {
		return offSwitch
	}
	return &policy{rule: d, offSwitch: offSwitch, issuer: issuer, keys: keys, onChange: b.host.OnCircuit}
}
