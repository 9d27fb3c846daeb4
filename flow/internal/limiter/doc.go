// Package limiter enforces flow rules: limits on the permits that are used in a
// period, or are in flight.
//
// A [Policy] is one version of a rule, and a [State] is what has been counted.
// They are apart so that a state outlives the version that it began under, and
// [State.Bind] joins them into a step of a chain.
//
// Each algorithm is a meter: a small state machine that is handed the time. It
// serves alike for a rule with one state and for one with a million keys.
package limiter
