package stat

import (
	"slices"
	"time"
)

// Each bound is the edge of one of a window's bins, so that no call is counted on the wrong side of it.
var bounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// HistogramBounds returns the upper bounds of a [Histogram]'s counts, from 1 ms to 10 s.
func HistogramBounds() []time.Duration { return slices.Clone(bounds[:]) }

// A Histogram counts the time from Entry to Exit of a resource's calls since it was first
// seen, untimed calls aside. None of its figures ever falls.
//
// The counts are exact up to about a thousand calls a second. Beyond that they rest on an
// unbiased sample, in which each call stands for those skipped, so their total is only
// close to the number of calls.
type Histogram struct {
	// Counts has the calls that took at most each of [HistogramBounds] and more than the one
	// before, and then those that took longer than all.
	Counts [len(bounds) + 1]uint64
	// Seconds is the sum of their latencies, each taken to within 12.5% between a microsecond
	// and half an hour.
	Seconds float64
}

// Count returns the total of the counts.
func (h *Histogram) Count() (total uint64) {
	for _, n := range h.Counts {
		total += n
	}
	return total
}
