package servicesim

import (
	"slices"
	"time"
)

// A Result is what happened in a phase.
type Result struct {
	Phase
	Offered, Blocked int

	latencies []time.Duration // of the calls that succeeded
	inFlight  float64         // summed over time
}

// Goodput returns the calls that succeeded, as a share of the capacity.
func (r Result) Goodput() float64 {
	return float64(len(r.latencies)) / r.Length.Seconds() / r.Capacity()
}

// P99 returns that quantile of their latency, as a multiple of the mean work.
func (r Result) P99() float64 {
	if len(r.latencies) == 0 {
		return 0
	}
	slices.Sort(r.latencies)
	return float64(r.latencies[(len(r.latencies)-1)*99/100]) / float64(r.Work)
}

// Shed returns the share of calls that were blocked.
func (r Result) Shed() float64 { return float64(r.Blocked) / float64(max(r.Offered, 1)) }

// InFlight returns the mean number of calls in flight.
func (r Result) InFlight() float64 { return r.inFlight / r.Length.Seconds() }
