// Package window counts a resource's calls and their latencies, over the last seconds and minutes.
package stat

import (
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/stripe"
)

const (
	bucketWidth = time.Second
	bucketCount = 10

	// Reading the clock is a third of what a call costs. So the first alwaysTimed
	// calls of a bucket and stripe are timed, and with each doubling after that
	// half as many, down to one in 1<<maxSampleBits. Each stands for those skipped.
	alwaysTimed   = 1024
	maxSampleBits = 6
)

// A window counts the calls of one resource. It is safe
// for concurrent use.
//
// Times are given as durations since any fixed moment. A lane is a number that
// tends to stay with one processor; methods that are handed a pointer to it
// move it when they find another processor there.
type window struct {
	bucketEnd atomic.Int64 // when the newest bucket ends; 0 before the first call
	stripes   stripe.Set[tally]

	since   time.Duration // the first call
	mu      sync.Mutex    // held to start a bucket, and to read
	waiting atomic.Int32
	// A bucket is only a note of the totals at its start, so that a call writes
	// one counter and not two.
	buckets [bucketCount]mark

	bins [binCount]atomic.Uint32 // the latencies of the newest step

	// The rest is written once in a step, and rounded where that keeps a resource small.
	lastBins [binCount]rounded // the latencies of the step before
	archive  [archivedSteps]archived
	earlier  Histogram // the latencies of all steps but the newest
}

// NewWindow returns the sliding window in which a Guard counts the calls of one resource.
// Programs read it through the Guard, and have no need to call this.
func NewWindow() *window { return new(window) } //nolint:revive // Its methods are for the engine alone.

// A tally is one stripe of the totals.
type tally struct {
	passed, blocked, failed, exited atomic.Int64
	passedBefore                    atomic.Int64 // passed, when the newest bucket started
}

// A mark is the low bits of the totals: enough to take differences.
type mark struct{ passed, blocked, failed uint32 }

func (m mark) minus(from mark) mark {
	return mark{m.passed - from.passed, m.blocked - from.blocked, m.failed - from.failed}
}

// Pass counts an admitted call. It returns the weight to give to [window.Time]
// when the call exits, or 0 if the call need not be timed.
func (w *window) Pass(now time.Duration, lane *uint32) (weight uint32) {
	w.advance(now)
	t := w.stripes.At(*lane)
	n, collided := stripe.Increment(&t.passed)
	if collided {
		w.sidestep(lane)
	}
	earlier := max(n-1-t.passedBefore.Load(), 0)
	sampleBits := min(bits.Len64(uint64(earlier)/alwaysTimed), maxSampleBits)
	// Multiplying by the golden ratio picks evenly without falling in step with
	// a pattern in the traffic.
	const golden = 0x9E3779B97F4A7C15
	if bits.LeadingZeros64(uint64(n)*golden) < sampleBits {
		return 0
	}
	return 1 << sampleBits
}

// Block counts a blocked call.
func (w *window) Block(now time.Duration, lane *uint32) {
	w.advance(now)
	if _, collided := stripe.Increment(&w.stripes.At(*lane).blocked); collided {
		w.sidestep(lane)
	}
}

// Wait counts calls into or out of the queues.
func (w *window) Wait(calls int64) { w.waiting.Add(int32(calls)) }

// Exit counts the end of an admitted call.
func (w *window) Exit(lane uint32) {
	w.stripes.At(lane).exited.Add(1)
}

// Fail counts an admitted call as failed.
func (w *window) Fail(now time.Duration, lane uint32) {
	w.advance(now)
	w.stripes.At(lane).failed.Add(1)
}

// Time records the latency of a call, with the weight that [window.Pass] gave it.
func (w *window) Time(now, latency time.Duration, weight uint32) {
	w.advance(now)
	w.bins[binOf(latency)].Add(weight)
}

// Idle reports whether no call is in flight or waiting, and none is left in the window.
func (w *window) Idle(now time.Duration) bool {
	if bucketOf(now)-w.newest() < bucketCount {
		return false
	}
	return w.waiting.Load() == 0 && w.totals().InFlight == 0
}

// Snapshot returns the statistics as they are at now.
func (w *window) Snapshot(now time.Duration) Snapshot {
	s, _, _ := w.Read(now)
	return s
}

// Read returns the statistics as they are at now, the latencies of all calls so far, and the
// time of the first call, or 0 if there has been none.
func (w *window) Read(now time.Duration) (s Snapshot, latency Histogram, since time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()

	s = w.totals()
	s.Waiting = int64(w.waiting.Load())
	newest := w.newest()
	current := max(bucketOf(now), newest)
	if oldest := max(current-bucketCount+1, 0); oldest <= newest {
		span := max(now-max(time.Duration(oldest)*bucketWidth, w.since), bucketWidth).Seconds()
		m := markOf(s).minus(w.buckets[oldest%bucketCount])
		s.PassedPerSecond = float64(m.passed) / span
		s.BlockedPerSecond = float64(m.blocked) / span
		s.FailedPerSecond = float64(m.failed) / span
	}

	var d distribution
	for bin := range w.bins {
		d[bin] = w.bins[bin].Load()
	}
	latency = w.earlier
	d.addTo(&latency)

	switch current/stepBuckets - newest/stepBuckets {
	case 0:
		for bin, n := range w.lastBins {
			if n != 0 {
				d[bin] += uint32(n.count())
			}
		}
		fallthrough
	case 1:
		q := d.quantiles([...]float64{0.50, 0.90, 0.99})
		s.P50, s.P90, s.P99 = q[0], q[1], q[2]
	}
	return s, latency, w.since
}

func (w *window) sidestep(lane *uint32) {
	w.stripes.Spread()
	*lane = rand.Uint32()
}

func (w *window) advance(now time.Duration) {
	if int64(now) >= w.bucketEnd.Load() {
		w.startBucket(now)
	}
}

// startBucket starts the bucket that now falls in, and the empty ones before it.
func (w *window) startBucket(now time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()

	newest, current := w.newest(), bucketOf(now)
	if current <= newest {
		return
	}
	start := markOf(w.totals())
	if newest < 0 {
		w.since = now
	} else if step := current / stepBuckets; step > newest/stepBuckets {
		w.startStep(step, start)
	}
	for b := max(newest+1, current-bucketCount+1); b <= current; b++ {
		w.buckets[b%bucketCount] = start
	}
	for t := range w.stripes.All() {
		t.passedBefore.Store(t.passed.Load())
	}
	w.bucketEnd.Store((current + 1) * int64(bucketWidth))
}

// newest returns the number of the newest bucket, or -1 before the first call.
func (w *window) newest() int64 { return bucketOf(time.Duration(w.bucketEnd.Load())) - 1 }

// totals adds up the stripes. Exits are read last, so that calls made meanwhile
// cannot make InFlight exceed a concurrency limit.
func (w *window) totals() (s Snapshot) {
	for t := range w.stripes.All() {
		s.Failed += t.failed.Load()
	}
	for t := range w.stripes.All() {
		s.Passed += t.passed.Load()
		s.Blocked += t.blocked.Load()
	}
	s.InFlight = s.Passed
	for t := range w.stripes.All() {
		s.InFlight -= t.exited.Load()
	}
	s.InFlight = max(s.InFlight, 0)
	return s
}

func bucketOf(t time.Duration) int64 { return int64(t / bucketWidth) }

func markOf(s Snapshot) mark { return mark{uint32(s.Passed), uint32(s.Blocked), uint32(s.Failed)} }
