// Package degrade enforces the circuit breakers of degrade rules.
//
// Programs meet its [State] in a Guard's events and rule status. The rest is what
// a Guard builds from a rule: a [Policy] is one version of it, and [Circuits] are
// what it has seen, which outlive that version.
package degrade

import "time"

// A State is the position of a circuit breaker.
type State uint8

// The states of a breaker.
const (
	Closed   State = iota // calls pass, and their outcomes are counted
	Open                  // calls are blocked; the first after the open time is a probe
	HalfOpen              // only probes pass, and decide what comes next
)

// String returns "closed", "open" or "half-open".
func (s State) String() string {
	switch s {
	case Closed:
		return "closed"
	case Open:
		return "open"
	case HalfOpen:
		return "half-open"
	}
	return "unknown"
}

// A Change is a breaker's move from one state to another.
type Change struct {
	Resource, Rule string
	// Key is set only if the rule shows its keys.
	Key      string
	From, To State
	// OpenFor is how long the breaker will stay open, if To is [Open].
	OpenFor time.Duration
}

// A phase is one stay in a state: the state in the low bits, and above them a
// count of changes. A call has a say only in the phase that admitted it.
type phase uint32

const stateMask = 3

func (p phase) state() State { return State(p & stateMask) }

func (p phase) next(s State) phase { return (p | stateMask) + 1 + phase(s) }
