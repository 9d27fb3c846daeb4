package chain

// Successor returns the step that has taken over from one that a reload has replaced: the first
// of type S that is now in force for the call's resource and inherits. No lock may be held.
func Successor[S Step](c *Call, inherits func(S) bool) (successor S, found bool) {
	c.waiting.again = true
	for _, step := range c.chain.currentPlan(c.resource).steps {
		if next, ok := step.(S); ok && inherits(next) {
			return next, true
		}
	}
	return successor, false
}
