package kinds

import (
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// priority is the kind of rule that gives calls a level, and blocks none.
type priority struct{}

var levels = map[rules.Level]chain.Level{rules.Low: chain.Low, rules.Normal: chain.Normal, rules.High: chain.High}

func (priority) Spec(rule rules.Rule) kind.Spec {
	level := levels[rule.(*rules.Priority).Level]
	return kind.Spec{Shape: kind.Shape{Class: "priority"}, Stage: kind.StagePriority, Level: &level}
}

func (priority) Check(rules.Rule) error { return nil }

func (priority) Compile(rules.Rule, *refusal.Issuer, *scope.Keys) kind.Policy {
	return kind.Stateless{}
}
