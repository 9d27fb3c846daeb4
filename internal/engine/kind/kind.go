// Package kind is the contract between the engine and each kind of rule.
//
// The engine does what all rules have in common. It matches resources and conditions, makes keys,
// counts blocks, and hands a rule's state to its successor at a reload. A [Kind] does the rest:
//
//	rule ──Compile──▶ Policy ──Bind──▶ Binding ──Links──▶ steps of a plan
//	                    │                 ▲
//	                    └──NewState──▶ State
//
// A [Policy] is what one version of a rule allows, and a [State] is what has been counted. They
// are apart so that a reload can bind a new policy to the old state: when "qps: 10" becomes
// "qps: 20", the permits that were used stay used.
//
// Calls meet only the steps, so the methods here need not be fast. To add a kind, implement
// [Kind] and list it in package kinds. A kind that counts nothing can return a [Stateless].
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
// are valid, and have their defaults filled in.
type Kind interface {
	// Spec returns what the engine must know of a rule. It must be cheap and safe for concurrent
	// use, and always give the same answer, because the engine asks again rather than keep it.
	Spec(rule rules.Rule) Spec
	// Check returns why a rule cannot be enforced in this process, or nil. It must be safe for
	// concurrent use.
	Check(rule rules.Rule) error
	// Compile returns the policy of a rule. The rule's steps block calls through the issuer, and
	// find a call's state through the keys. The keys may be nil, which is one key for each resource.
	Compile(rule rules.Rule, issuer *refusal.Issuer, keys *scope.Keys) Policy
}

// A Named is a kind, and the name of its list in a document, such as "flow".
type Named struct {
	Name string
	Kind Kind
}

// A Policy is one version of a rule, compiled.
type Policy interface {
	// Reasons returns why the rule may block a call.
	Reasons() []entry.Reason
	// NewState returns a state that has counted nothing, or nil if the rule counts nothing. A
	// state for many keys counts each key by itself; any other counts all its calls together.
	NewState(many bool) State
	// Bind makes the rule count in a state from now on. The state may come from a predecessor
	// with the same [Shape]. A policy may be bound to several states, and a state to several
	// policies: see how package rulebook splits and merges rules.
	Bind(state State, now time.Duration) Binding
	// Retire notes that the policy is no longer in force. Its successor is bound by then.
	Retire(now time.Duration)
	// Report adds what the policy knows, beyond what its states hold.
	Report(r *Report)
}

// A State is what a rule has counted. It must be a pointer, because the engine compares states,
// and it must be safe for concurrent use.
type State interface {
	// Report adds what the state holds.
	Report(r *Report)
}

// A Binding is a policy that counts in a state.
type Binding interface {
	// Links returns the rule's links in a plan. Each is a copy of link, with its Step and what that
	// step needs filled in. For a rule that is [Spec.Stored], storeID names its count in the
	// store, and is the same in every process. It may be called from several goroutines.
	Links(link chain.Link, storeID string) []chain.Link
}

// The engine also uses the following methods where it finds them.

// A Rekeyer is a [Kind] in which some keys may start afresh although their rule keeps its state.
type Rekeyer interface {
	// Rekeys reports whether that happens between two versions of a rule that have the same shape.
	Rekeys(old, next rules.Rule) bool
}

// A Closer is a [Kind] that has work in the background.
type Closer interface {
	// Close stops that work for good, and waits for it to stop.
	Close()
}

// An Inspector is a [Binding] whose state can be read and reset for one key. The query stands for
// the key, and storeID is as for [Binding.Links]. With an empty storeID, a stored rule gives what
// this process has counted. Both methods must be safe for concurrent use.
type Inspector interface {
	Usage(query *chain.Call, storeID string) (Usage, error)
	Reset(query *chain.Call, storeID string) error
}

// An Observer is the [Binding] of a rule that has a [Spec.Relate].
type Observer interface {
	// Observer returns the step that counts calls in the plan of the related resource.
	Observer() chain.Step
}

// Stateless is both the [Policy] and the [Binding] of a rule that counts nothing.
type Stateless struct {
	// Block blocks each call that the rule applies to. If it is nil, the rule has no step.
	Block *refusal.BlockAll
}

// Reasons implements [Policy].
func (s Stateless) Reasons() []entry.Reason {
	if s.Block == nil {
		return nil
	}
	return []entry.Reason{s.Block.Reason}
}

// NewState implements [Policy].
func (Stateless) NewState(bool) State { return nil }

// Bind implements [Policy].
func (s Stateless) Bind(State, time.Duration) Binding { return s }

// Retire implements [Policy].
func (Stateless) Retire(time.Duration) {}

// Report implements [Policy].
func (Stateless) Report(*Report) {}

// Links implements [Binding].
func (s Stateless) Links(link chain.Link, _ string) []chain.Link {
	if s.Block == nil {
		return nil
	}
	link.Step = s.Block
	return []chain.Link{link}
}
