package machine

import (
	"math"
	"runtime/metrics"
	"testing"
	"time"
)

func TestSchedulerDelayIsThatOfTheLatestWaits(t *testing.T) {
	h := &metrics.Float64Histogram{Buckets: []float64{math.Inf(-1), 0.001, 0.01, 0.02, math.Inf(1)}, Counts: []uint64{0, 0, 0, 1000}}
	s := &schedulerSensor{histogram: func() *metrics.Float64Histogram { return h }}
	readsNothing(t, s, 0)

	h.Counts[0] += 80
	h.Counts[2] += 20
	reads(t, s, time.Second, 0.015)

	h.Counts[3] += 6
	readsNothing(t, s, 2*time.Second)
	h.Counts[3] += 6
	reads(t, s, 2500*time.Millisecond, 0.02)

	h.Counts[3]++
	reads(t, s, 5*time.Second, 0)
}

func TestAStarvedSchedulerIsReadFromFewWaits(t *testing.T) {
	h := &metrics.Float64Histogram{Buckets: []float64{0, 0.001, 0.101}, Counts: []uint64{0, 0}}
	s := &schedulerSensor{histogram: func() *metrics.Float64Histogram { return h }}
	readsNothing(t, s, 0)
	h.Counts[1] += 2
	readsNothing(t, s, time.Second/10)
	h.Counts[1]++
	reads(t, s, time.Second/5, 0.091)

	h.Counts[0] += 3
	h.Counts[1] += 2
	readsNothing(t, s, time.Second)
}
