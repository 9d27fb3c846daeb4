package degrade

import (
	"cmp"
	"time"

	"github.com/spillway-go/spillway/internal/engine/ring"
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

type bucket struct {
	start time.Duration
	counts
}

func (b *bucket) empty() bool { return b.counts == counts{} }

// earlier is the buckets before a circuit's newest.
type earlier struct {
	buckets ring.Queue[bucket]
	total   counts
}

func windowOf(rule *rules.Degrade) time.Duration { return cmp.Or(rule.Window, streakWindow) }

// record adds a call that ended at now to the history of a closed circuit.
func (s *circuit) record(rule *rules.Degrade, now time.Duration, call counts) {
	window := windowOf(rule)
	if d := s.detail; d != nil {
		for e := &d.earlier; e.buckets.Len() > 0 && now-e.buckets.At(0).start >= window; {
			e.total.add(e.buckets.Pop().counts, -1)
		}
	}
	if s.newest.empty() || now >= s.bucketEnd(rule) {
		if !s.newest.empty() && now-s.newest.start < window {
			e := &s.details().earlier
			e.buckets.Push(s.newest)
			e.total.add(s.newest.counts, 1)
		}
		s.newest = bucket{start: now}
	}
	s.newest.add(call, 1)

	switch {
	case call.failed > 0:
		s.streak = min(s.streak+1, mostInARow)
	case call.finished > 0:
		s.streak = 0
	}
}

const mostInARow = 1<<31 - 1

func (s *circuit) bucketEnd(rule *rules.Degrade) time.Duration {
	return s.newest.start + max(windowOf(rule)/windowSlices, 1)
}

func (s *circuit) total() counts {
	total := s.newest.counts
	if s.detail != nil {
		total.add(s.detail.earlier.total, 1)
	}
	return total
}

// trips reports whether any of the rule's triggers is reached.
func (s *circuit) trips(rule *rules.Degrade) bool {
	t := s.total()
	reached := func(bad, all int64, ratio float64) bool {
		return ratio > 0 && bad > 0 && all >= int64(rule.RatioMinCalls()) && float64(bad)/float64(all) >= ratio
	}
	return reached(t.failed, t.finished, rule.ErrorRatio) ||
		reached(t.slow, t.finished+t.abandoned, rule.SlowRatio) ||
		rule.ErrorCount > 0 && t.failed >= int64(rule.ErrorCount) && t.finished >= int64(rule.MinCalls) ||
		rule.ConsecutiveErrors > 0 && int(s.streak) >= rule.ConsecutiveErrors
}

// calm reports whether a success would only add to the newest bucket: it has no
// streak to end, and cannot trip the breaker by bringing the window up to min_calls.
func (s *circuit) calm(rule *rules.Degrade) bool {
	t := s.total()
	return !s.newest.empty() && s.streak == 0 && (!t.bad() || t.finished >= int64(rule.RatioMinCalls()))
}
