// Package degrade enforces circuit breakers and the off switch.
//
// Programs write those rules with package rules, and a Guard enforces them. All that a program
// takes from here is a breaker's [State], in a Guard's events and rule status.
package degrade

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
