package kinds

import (
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// access is the kind of [rules.Access]. Its step blocks every call that reaches it, and the engine
// sends it only the calls that are denied, or are not allowed.
type access struct{}

func (access) Spec(rule rules.Rule) kind.Spec {
	a := rule.(*rules.Access)
	return kind.Spec{Shape: kind.Shape{Class: "access"}, Only: a.Deny, Except: a.Allow}
}

func (access) Check(rules.Rule) error { return nil }

func (access) Compile(_ rules.Rule, issuer *refusal.Issuer, _ *scope.Keys) kind.Policy {
	return kind.Stateless{Block: &refusal.BlockAll{Issuer: issuer, Reason: entry.ReasonAccess}}
}

// priority is the kind of [rules.Priority]. It has no step: the engine gives calls its level.
type priority struct{}

var levels = map[rules.Level]chain.Level{rules.Low: chain.Low, rules.Normal: chain.Normal, rules.High: chain.High}

func (priority) Spec(rule rules.Rule) kind.Spec {
	level := levels[rule.(*rules.Priority).Level]
	return kind.Spec{Shape: kind.Shape{Class: "priority"}, Level: &level}
}

func (priority) Check(rules.Rule) error { return nil }

func (priority) Compile(rules.Rule, *refusal.Issuer, *scope.Keys) kind.Policy {
	return kind.Stateless{}
}
