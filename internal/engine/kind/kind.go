// Package kind is the contract between the engine and each kind of rule.
//
// The engine does what all rules share: it matches resources and conditions, makes keys, counts
// blocks, and carries a rule's state over to its next version. A [Kind] does the rest, in
// three steps that all run at a reload and never during a call:
//
//	rule ──Compile──▶ Policy ──Bind──▶ Binding ──Links──▶ steps of a plan
//	                    └─NewState─▶ State ─┘
//
// A [Policy] is one version of a rule, and a [State] is what has been counted. They are apart so
// that a reload can bind a new policy to the old state.
package kind

import (
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// A Kind enforces one list of the rule document. The rules that it is given are of its own type,
// valid, and have their defaults filled in. Spec and Check may be called at any time.
type Kind interface {
	// Spec returns what the engine must know of a rule.
	Spec(rule rules.Rule) Spec
	// Check returns why a rule cannot be enforced in this process, or nil.
	Check(rule rules.Rule) error
	// Compile returns the policy of a rule. Its blocks go through the issuer. The keys are nil for
	// a rule that counts each of some named resources by itself.
	Compile(rule rules.Rule, issuer *refusal.Issuer, keys *scope.Keys) Policy
}

// A Rekeyer is a [Kind] in which some keys may lose their state although their rule keeps it.
type Rekeyer interface {
	// Rekeys reports whether that is so between two versions of a rule, which have one shape.
	Rekeys(old, next rules.Rule) bool
}

// A Policy is one version of a rule, compiled.
type Policy interface {
	// Reasons returns why the rule may block a call.
	Reasons() []entry.Reason
	// NewState returns a state that has counted nothing, or nil if the rule counts nothing.
	// Unless it is for many keys, all calls count together.
	NewState(many bool) State
	// Bind makes the rule count in a state from now on. The state may have been made by an
	// earlier version of the rule, of the same shape.
	Bind(state State, now time.Duration) Binding
	// Retire notes that the policy is no longer in force. Its successor is bound by then.
	Retire(now time.Duration)
	// Report adds what the policy itself knows.
	Report(r *Report)
}

// A State is what a rule has counted. It is a pointer, and safe for concurrent use.
type State interface {
	// Report adds what the state holds.
	Report(r *Report)
}

// A Binding is a policy that counts in a state.
type Binding interface {
	// Links returns the rule's links in a plan, by filling in the step and its needs in copies of
	// link. storeID names the count of a rule whose [Spec] is Stored, alike in every process.
	Links(link chain.Link, storeID string) []chain.Link
}

// An Inspector is a [Binding] whose state for one key can be read and reset. The call stands for
// the key, and storeID is as for Links: with none, a stored rule gives what this process has
// counted. Both methods may be called at any time.
type Inspector interface {
	Usage(c *chain.Call, storeID string) (Usage, error)
	Reset(c *chain.Call, storeID string) error
}

// An Observer is a [Binding] of a rule that goes by the calls to another resource: see [Shape].
type Observer interface {
	// Observer returns the step that counts them, in that resource's plan.
	Observer() chain.Step
}
