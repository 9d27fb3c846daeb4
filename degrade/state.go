// Package degrade enforces degrade rules: circuit breakers and the off switch.
//
// Programs meet its [State] in a Guard's events and rule status. [Breaker] is
// the slot that the Guard builds from a rule.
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
	From, To       State
	// OpenFor is how long the breaker will stay open, if To is [Open].
	OpenFor time.Duration
}

// A phase is one stay in a state: the state in the low bits, and above them a
// count of changes. A call has a say only in the phase that admitted it.
type phase uint32

const stateMask = 3

func (p phase) state() State { return State(p & stateMask) }

func (p phase) next(s State) phase { return (p | stateMask) + 1 + phase(s) }
