package stat

import "time"

// A Step is the calls of five seconds in a resource's history.
type Step struct {
	// Start is when the step began.
	Start time.Time
	// Length is five seconds, or less for the step that is under way.
	Length time.Duration
	// Passed, Blocked and Failed are as in [Snapshot]. They are exact up to 4,096, and
	// within 0.025% beyond.
	Passed, Blocked, Failed int64
}
