package kind

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/rules"
)

// A Spec is what the engine must know of a rule, beyond its [rules.Common] fields.
type Spec struct {
	Shape Shape
	// Stage and then Rank give the rule's place in a plan. Lower comes first.
	Stage Stage
	Rank  [4]float64
	// Triggers has a bit for each way in which the rule acts. At a reload, rules with the same
	// triggers are the first to be taken for versions of each other.
	Triggers uint8
	// AlsoReplaces is a second class of defaults that give way to the rule, beside its own.
	AlsoReplaces Class

	// Only and Except keep calls from the rule's step, as when and unless do. But the rule counts
	// as having applied to those calls: it has let them pass.
	Only, Except rules.Match
	// Level, if set, is the priority that the rule gives to its calls.
	Level *chain.Level
	// Stored is set if the rule counts in the store that processes share.
	Stored bool
	// Inputs are what the rule goes by, beyond the time and the attributes of calls.
	Inputs Inputs
}

// A Shape is what must stay the same for a rule's state to keep its meaning.
type Shape struct {
	Class     Class
	Period    time.Duration
	Algorithm string
	// Shared is set if all the rule's resources count together.
	Shared bool
	// Relate is the resource whose calls the rule counts in place of its own.
	Relate string
	// Per is the rule's attributes. The engine fills it in.
	Per string
}

// A Class is a sort of rule within a kind, such as "rate". A default gives way to its own class.
type Class string

// A Stage is a part of every plan.
type Stage uint8

// The stages, in the order that a call meets them: the cheap and the final refusals first.
const (
	StagePriority Stage = iota
	StageAccess
	StageSystem
	StageSwitch
	StageBreaker
	StageLimit
)

// Inputs is a set of things that a rule may go by. A replay of a log lacks some.
type Inputs uint8

// The inputs.
const (
	Latency Inputs = 1 << iota // of calls
	Outcome                    // of calls
	Machine                    // readings of the running process
)

// Bits returns a set of triggers in which bit i is the i-th flag.
func Bits(flags ...bool) (bits uint8) {
	for i, isSet := range flags {
		if isSet {
			bits |= 1 << i
		}
	}
	return bits
}
