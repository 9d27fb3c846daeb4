// Package breaker enforces the circuit breakers of degrade rules.
//
// A [Policy] is one version of a rule, and [Circuits] are what it has seen, which
// outlive that version.
package breaker

import (
	"time"

	"github.com/spillway-go/spillway/degrade"
)

// A Change is a breaker's move from one state to another.
type Change struct {
	Resource, Rule string
	// Key is set only if the rule shows its keys.
	Key      string
	From, To degrade.State
	// OpenFor is how long the breaker will stay open, if To is [degrade.Open].
	OpenFor time.Duration
}

// A phase is one stay in a state: the state in the low bits, and above them a
// count of changes. A call has a say only in the phase that admitted it.
type phase uint32

const stateMask = 3

func (p phase) state() degrade.State { return degrade.State(p & stateMask) }

func (p phase) next(s degrade.State) phase { return (p | stateMask) + 1 + phase(s) }
