package limiter

import (
	"math"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/rules"
)

// A warmUp is the curve along which a limit rises from cold.
//
// A leaky bucket follows Guava's. It has a stock of permits, which calls spend and
// rest restores. The first ones cost more than the interval, on a falling line, so
// that spending them at full load takes the length of the warm-up.
//
// A sliding window cannot go by permits, or one burst would warm it in an instant.
// It goes by time under load: see warmth.
type warmUp struct {
	length time.Duration
	factor float64

	stock float64 // in permits
	dear  float64 // how many of them cost more
	extra float64 // nanoseconds more for the very first

	interval float64 // in nanoseconds
	blocks   bool    // the rule's wait is too short for calls to queue behind a cold one
}

func newWarmUp(rule *rules.Flow, written rules.Limit) *warmUp {
	length, interval := float64(rule.WarmUp), float64(written.Period())/written.Permits()
	dear := 2 * length / (interval * (1 + rule.ColdFactor))
	return &warmUp{
		length: rule.WarmUp, factor: rule.ColdFactor,
		stock: dear + length/(2*interval), dear: dear, extra: interval * (rule.ColdFactor - 1),
		interval: interval, blocks: float64(rule.Wait) < interval*rule.ColdFactor || rule.Queue == rules.NoQueue,
	}
}

// after returns how much of the stock is spent once the schedule has been unused for a gap,
// in nanoseconds. A gap is rest, unless a call was turned away before it and the next came
// soon. Then it is load, or traffic that cannot wait would cool the bucket as fast as it
// warms it. The tiny gaps of a flood stay rest, as in Guava: they are too short to stall it.
func (w *warmUp) after(spent, gap float64, turnedAway bool) float64 {
	if turnedAway && gap > w.interval/4 {
		if cost := w.interval + float64(w.surcharge(spent, spent+1)); gap <= 2*cost {
			spent, gap = spent+gap/cost, 0
		}
	}
	return max(min(spent, w.stock)-gap/float64(w.length)*w.stock, 0)
}

// surcharge returns what it costs, beyond the intervals, to go from one amount of
// the stock spent to a greater one.
func (w *warmUp) surcharge(from, to float64) time.Duration {
	a, b := max(w.dear-from, 0), max(w.dear-to, 0)
	return time.Duration(math.Round(w.extra / w.dear * (a - b) * (a + b) / 2))
}

// A warmth is how warm a sliding window is, from 0 to 1. It rises while the window
// is busy and falls while it is not, each at one whole in the warm-up's length.
// A permit keeps the window busy for its share of the period at the cold limit,
// which is lower for a call that may not use the reserve.
type warmth struct {
	level         float64
	at, busyUntil time.Duration
}

func (h warmth) levelAt(w *warmUp, now time.Duration) float64 {
	peak := min(h.level+float64(min(now, h.busyUntil)-h.at)/float64(w.length), 1)
	return max(peak-float64(max(now-h.busyUntil, 0))/float64(w.length), 0)
}

// use counts permits, or with a negative number takes them back.
func (h *warmth) use(s *share, now time.Duration, permits int64) {
	l := s.limit
	now = max(now, h.at)
	busy := float64(max(h.busyUntil-now, 0)) + float64(permits)*float64(l.period)*l.warmUp.factor/float64(max(s.capacity, 1))
	*h = warmth{h.levelAt(l.warmUp, now), now, now + time.Duration(min(max(busy, 0), float64(l.period)))}
}

// allowed returns how many permits of a capacity may be in use at now.
func (h warmth) allowed(w *warmUp, capacity int64, now time.Duration) int64 {
	cold := float64(capacity) / w.factor
	return min(max(int64(cold+(float64(capacity)-cold)*h.levelAt(w, now)+0.5), 1), capacity)
}

// allows returns the first time, from now on and with no more use, at which so many
// permits of a capacity may be in use. That may be chain.Never.
func (h warmth) allows(w *warmUp, permits, capacity int64, now time.Duration) time.Duration {
	cold := float64(capacity) / w.factor
	lacking := float64(permits) - 0.5 - cold
	if lacking <= 0 {
		return now
	}
	need, length := lacking/(float64(capacity)-cold), float64(w.length)
	from := h.at + time.Duration(math.Ceil(max(need-h.level, 0)*length))
	until := h.busyUntil + time.Duration((h.levelAt(w, h.busyUntil)-need)*length)
	if from > h.busyUntil || now > until {
		return chain.Never
	}
	return max(from, now)
}
