// Package heir finds the step that has taken over from one that a reload has replaced.
package heir

import "github.com/spillway-go/spillway/internal/chain"

// Find returns the first step of type S that is now in force for a call's resource and
// inherits. No lock may be held.
func Find[S chain.Step](c *chain.Call, inherits func(S) bool) (heir S, found bool) {
	for _, step := range c.StepsInForce() {
		if next, ok := step.(S); ok && inherits(next) {
			return next, true
		}
	}
	return heir, false
}
