package machine

import (
	"math"
	"runtime/metrics"
	"time"
)

const (
	// The runtime times one wait in eight. A reading takes fewestWaits of those, and a process
	// that has not had as many after longestGathering is idle.
	fewestWaits      = 10
	longestGathering = 2 * time.Second
	// So little runs in a starved process that it has few waits too. If their median is above
	// starvedDelay, fewestStarved are enough.
	fewestStarved = 3
	starvedDelay  = 20 * time.Millisecond

	delayQuantile = 0.9
)

type schedulerSensor struct {
	histogram func() *metrics.Float64Histogram

	at     time.Duration
	counts []uint64 // at that time; nil before the first reading
}

// SchedulerDelay returns a sensor of the seconds within which nine in ten goroutines that
// became ready since its last reading got a processor.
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
	switch ok = s.counts != nil; {
	case waits >= fewestWaits, waits >= fewestStarved && s.quantile(h, waits, 0.5) > starvedDelay.Seconds():
		delay = s.quantile(h, waits, delayQuantile)
	case ok && now-s.at < longestGathering:
		return 0, false, nil
	}
	s.at, s.counts = now, append(s.counts[:0], h.Counts...) // the runtime reuses its own
	return delay, ok, nil
}

// quantile takes the waits in a bucket to be evenly spread over it.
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
