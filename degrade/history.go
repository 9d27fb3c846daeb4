package degrade

import (
	"time"

	"github.com/spillway-go/spillway/internal/ring"
	"github.com/spillway-go/spillway/rules"
)

// windowSlices is how many buckets cover a breaker's window. A bucket leaves
// when its first call is a window old, so no call counts for longer than that.
const windowSlices = 100

// streakWindow stands in for the window of a rule that only counts failures in a
// row. It decides nothing, but long buckets keep successes off the lock.
const streakWindow = time.Hour

// counts are the outcomes of one call, or the sum of many.
type counts struct {
	finished  int64 // succeeded or failed
	failed    int64
	slow      int64
	abandoned int64 // canceled when already slow: slow, but neither good nor failed
}

func (c *counts) add(d counts, sign int64) {
	c.finished += sign * d.finished
	c.failed += sign * d.failed
	c.slow += sign * d.slow
	c.abandoned += sign * d.abandoned
}

func (c counts) bad() bool { return c.failed > 0 || c.slow > 0 }

// A history is what a closed breaker remembers of its calls.
type history struct {
	buckets ring.Queue[bucket]
	total   counts
	streak  int // failures since the last success
}

type bucket struct {
	start time.Duration
	counts
}

// record adds a call that ended at now, and returns when its bucket ends.
func (h *history) record(now, window time.Duration, call counts) time.Duration {
	for h.buckets.Len() > 0 && now-h.buckets.At(0).start >= window {
		h.total.add(h.buckets.Pop().counts, -1)
	}
	slice := max(window/windowSlices, 1)
	if h.buckets.Len() == 0 || now-h.buckets.Last().start >= slice {
		h.buckets.Push(bucket{start: now})
	}
	h.amend(call)

	switch {
	case call.failed > 0:
		h.streak++
	case call.finished > 0:
		h.streak = 0
	}
	return h.buckets.Last().start + slice
}

// amend adds calls to the newest bucket, if there is one.
func (h *history) amend(calls counts) {
	if h.buckets.Len() > 0 {
		h.buckets.Last().add(calls, 1)
		h.total.add(calls, 1)
	}
}

func (h *history) clear() {
	h.buckets.Clear()
	h.total, h.streak = counts{}, 0
}

// trips reports whether any of the rule's triggers is reached.
func (h *history) trips(rule *rules.Degrade) bool {
	t := h.total
	reached := func(bad, all int64, ratio float64) bool {
		return ratio > 0 && all >= int64(rule.RatioMinCalls()) && float64(bad)/float64(all) >= ratio
	}
	return reached(t.failed, t.finished, rule.ErrorRatio) ||
		reached(t.slow, t.finished+t.abandoned, rule.SlowRatio) ||
		rule.ErrorCount > 0 && t.failed >= int64(rule.ErrorCount) && t.finished >= int64(rule.MinCalls) ||
		rule.ConsecutiveErrors > 0 && h.streak >= rule.ConsecutiveErrors
}

// calm reports whether a success would only add to the count: it has no streak
// to end, and cannot trip the breaker by bringing the window up to min_calls.
func (h *history) calm(rule *rules.Degrade) bool {
	return h.streak == 0 && (!h.total.bad() || h.total.finished >= int64(rule.RatioMinCalls()))
}
