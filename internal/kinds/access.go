package kinds

import (
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// access is the kind of rule that blocks calls by their attributes.
type access struct{}

func (access) Spec(rule rules.Rule) kind.Spec {
	a := rule.(*rules.Access)
	return kind.Spec{Shape: kind.Shape{Class: "access"}, Stage: kind.StageAccess, Only: a.Deny, Except: a.Allow}
}

func (access) Check(rules.Rule) error { return nil }

func (access) Compile(_ rules.Rule, issuer *refusal.Issuer, _ *scope.Keys) kind.Policy {
	return kind.Stateless{Wall: &refusal.BlockAll{Issuer: issuer, Reason: entry.ReasonAccess}}
}
