// Package stat has the statistics of a resource's calls: a [Snapshot] of its sliding window,
// from the Stats method of a Guard, and a [Histogram] and a list of [Step] from its Resources
// and History methods.
package stat

import "time"

// A Snapshot is a resource's statistics at one moment. A call whose context
// ended before it was decided is in none of them.
type Snapshot struct {
	// Passed, Blocked and Failed count calls since the resource was first seen.
	// A failed call is also a passed one.
	Passed, Blocked, Failed int64

	// InFlight is the number of passed calls that have not exited.
	InFlight int64
	// Waiting is the number of calls in queues. They are in no other figure yet.
	Waiting int64

	// PassedPerSecond, BlockedPerSecond and FailedPerSecond are mean rates over
	// the sliding window: the current second and the nine before it.
	PassedPerSecond, BlockedPerSecond, FailedPerSecond float64

	// P50, P90 and P99 are quantiles of the time from Entry to Exit, over the
	// calls that exited in the last five to ten seconds, or 0 if none did. They
	// are within 12.5% between a microsecond and half an hour. Beyond about a
	// thousand calls a second they rest on an unbiased sample.
	P50, P90, P99 time.Duration
}
