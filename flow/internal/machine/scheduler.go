package machine

import (
	"math"
	"runtime/metrics"
	"time"
)

const (
	// The runtime times one wait in eight. A reading needs minWaits timed waits. A process that has
	// fewer in idleAfter is idle, and reads 0.
	minWaits  = 10
	idleAfter = 2 * time.Second
	// A starved process has few waits too, because so little runs in it. So minStarvedWaits are
	// enough if their median is above starvedDelay.
	minStarvedWaits = 3
	starvedDelay    = 20 * time.Millisecond

	delayQuantile = 0.9
)

type schedulerSensor struct {
	histogram func() *metrics.Float64Histogram

	lastRead time.Duration
	counts   []uint64 // as of lastRead; nil before the first reading
}

// SchedulerDelay returns a sensor of how long goroutines wait for a processor once they are
// ready to run. A reading is the 90th percentile, in seconds, of the waits since the last reading.
func SchedulerDelay() Sensor {
	samples := []metrics.Sample{{Name: "/sched/latencies:seconds"}}
	return &schedulerSensor{histogram: func() *metrics.Float64Histogram {
		metrics.Read(samples)
		return samples[0].Value.Float64Histogram()
	}}
}

func (s *schedulerSensor) Read(now time.Duration) (delay float64, ok bool, err error) {
	h := s.histogram()
	var waits uint64
	for i, before := range s.counts {
		waits += h.Counts[i] - before
	}
	isFirst := s.counts == nil
	switch {
	case waits >= minWaits, waits >= minStarvedWaits && s.quantile(h, waits, 0.5) > starvedDelay.Seconds():
		delay = s.quantile(h, waits, delayQuantile)
	case !isFirst && now-s.lastRead < idleAfter:
		return 0, false, nil // let more waits add up
	}
	s.lastRead = now
	s.counts = append(s.counts[:0], h.Counts...) // a copy, since the runtime reuses the histogram
	return delay, !isFirst, nil
}

// quantile returns a quantile of the waits since the last reading. It assumes that the waits in a
// bucket are spread evenly over the bucket.
func (s *schedulerSensor) quantile(h *metrics.Float64Histogram, waits uint64, q float64) float64 {
	i, rank := 0, q*float64(waits)
	for ; float64(h.Counts[i]-s.counts[i]) < rank; i++ {
		rank -= float64(h.Counts[i] - s.counts[i])
	}
	low, high := max(h.Buckets[i], 0), h.Buckets[i+1]
	if math.IsInf(high, 1) {
		return low
	}
	return low + (high-low)*rank/float64(h.Counts[i]-s.counts[i])
}
