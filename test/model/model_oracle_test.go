package model

import (
	"math"
	"slices"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

// modelTerms are what one version of a rule says of one key.
type modelTerms struct {
	algorithm           rules.Algorithm // empty for concurrency
	limit, burst        float64
	period, wait        time.Duration
	reserve, coldFactor float64
	countsCalls         bool
}

func (t modelTerms) permits(c *modelCall) float64 {
	if t.countsCalls {
		return 1
	}
	return float64(c.weight)
}

// ceiling returns the most permits that may be in use once c has started.
func (t modelTerms) ceiling(c *modelCall, level entry.Level) float64 {
	if level == entry.High {
		t.reserve = 0
	}
	switch t.algorithm {
	case rules.LeakyBucket: // the next call pays for this one
		return max(t.burst-math.Ceil(t.reserve*(t.burst+1)), 0) + t.permits(c)
	case rules.TokenBucket:
		return t.burst - math.Ceil(t.reserve*t.burst)
	default:
		return t.limit - math.Ceil(t.reserve*t.limit)
	}
}

// A modelSpan is a number of permits, as far as the rules fix it. A call must not
// start if the least leaves no room for it, nor be held back if the most does.
type modelSpan struct{ least, most float64 }

// A modelMeter is an algorithm as its definition reads. It hears only of calls that
// were admitted.
type modelMeter interface {
	used(now time.Duration) modelSpan
	// start counts a call that has waited since its arrival.
	start(c *modelCall, permits float64, now time.Duration)
	settle(c *modelCall, more float64, now time.Duration)
	exit(c *modelCall)
	revise(t modelTerms, now time.Duration)
}

func modelNewMeter(algorithm rules.Algorithm) modelMeter {
	switch algorithm {
	case rules.SlidingWindow:
		return new(modelSliding)
	case rules.FixedWindow:
		return &modelFixed{lowest: math.Inf(1)}
	case rules.TokenBucket, rules.LeakyBucket:
		return new(modelBucket)
	default:
		return modelInFlight{}
	}
}

type modelInFlight map[*modelCall]float64

func (m modelInFlight) used(time.Duration) modelSpan {
	var sum float64
	for _, permits := range m {
		sum += permits
	}
	return modelSpan{sum, sum}
}

func (m modelInFlight) start(c *modelCall, permits float64, _ time.Duration) { m[c] = permits }
func (modelInFlight) settle(*modelCall, float64, time.Duration)              {}
func (m modelInFlight) exit(c *modelCall)                                    { delete(m, c) }
func (modelInFlight) revise(modelTerms, time.Duration)                       {}

// A modelLog is every use of a window's permits, oldest first.
type modelLog []modelUse

type modelUse struct {
	call    *modelCall
	at      time.Duration
	permits float64
}

func (l modelLog) between(from, until time.Duration) (sum float64) {
	for _, u := range l {
		if from <= u.at && u.at < until {
			sum += u.permits
		}
	}
	return sum
}

// add counts permits, or takes back the call's newest ones that were used from a time on.
func (l *modelLog) add(c *modelCall, permits float64, from, now time.Duration) {
	if permits > 0 {
		*l = append(*l, modelUse{c, now, permits})
		return
	}
	for i, u := range slices.Backward(*l) {
		if u.call == c && u.at >= from {
			back := min(-permits, u.permits)
			(*l)[i].permits, permits = u.permits-back, permits+back
		}
	}
}

type modelSliding struct {
	period time.Duration
	log    modelLog
}

func (m *modelSliding) used(now time.Duration) modelSpan {
	sum := m.log.between(now-m.period+1, now+1)
	return modelSpan{sum, sum}
}

func (m *modelSliding) start(c *modelCall, n float64, now time.Duration) { m.log.add(c, n, 0, now) }

func (m *modelSliding) settle(c *modelCall, n float64, now time.Duration) { m.log.add(c, n, 0, now) }
func (*modelSliding) exit(*modelCall)                                     {}
func (m *modelSliding) revise(t modelTerms, _ time.Duration)              { m.period = t.period }

// A modelFixed relies on a bubble's clock, which starts at the edge of every period.
type modelFixed struct {
	period          time.Duration
	lowest, highest float64 // of the limits so far
	early, late     modelLog
}

func (m *modelFixed) used(now time.Duration) modelSpan {
	edge := now.Truncate(m.period)
	var debt float64
	for from := time.Duration(0); from < edge; from += m.period {
		debt = max(debt+m.late.between(from, from+m.period)-m.lowest, 0)
	}
	return modelSpan{m.early.between(edge, now+1), debt + m.late.between(edge, now+1)}
}

// start counts a waiter at the latest when it starts, and at the earliest in the free
// permits of the periods that it has waited through.
func (m *modelFixed) start(c *modelCall, permits float64, now time.Duration) {
	m.late.add(c, permits, 0, now)
	for from := c.arrival.Truncate(m.period); from+m.period <= now; from += m.period {
		collected := min(permits, max(m.highest-m.early.between(from, from+m.period), 0))
		m.early.add(c, collected, 0, from)
		permits -= collected
	}
	m.early.add(c, permits, 0, now)
}

func (m *modelFixed) settle(c *modelCall, more float64, now time.Duration) {
	m.early.add(c, more, 0, now) // a waiter may still collect from a past period
	m.late.add(c, more, now.Truncate(m.period), now)
}

func (*modelFixed) exit(*modelCall) {}

func (m *modelFixed) revise(t modelTerms, _ time.Duration) {
	m.period, m.lowest, m.highest = t.period, min(m.lowest, t.limit), max(m.highest, t.limit)
}

// A modelBucket is the permits that the rate has yet to repay.
type modelBucket struct {
	terms modelTerms
	level modelSpan
	at    time.Duration
	spilt float64 // what a lowered burst had no room for, and a raised one may count again
}

func (m *modelBucket) used(now time.Duration) modelSpan {
	if now == m.at {
		return m.level
	}
	repaid := m.terms.limit * float64(now-m.at) / float64(m.terms.period)
	return modelSpan{max(m.level.least-repaid, 0), max(m.level.most-repaid, 0)}
}

// add lets the least fall below 0 for an instant: a refund comes back in parts, and
// waiters may start between them.
func (m *modelBucket) add(least, most float64, now time.Duration) {
	level := m.used(now)
	m.level, m.at = modelSpan{level.least + least, max(level.most+most, 0)}, now
}

// dearest returns the most that permits can cost: when cold, and with the time that a
// bucket with no burst leaves free for its reserve.
func (m *modelBucket) dearest(permits float64) float64 {
	t := m.terms
	if permits *= t.coldFactor; t.burst == 0 {
		permits += t.reserve / (1 - t.reserve)
	}
	return permits
}

func (m *modelBucket) start(_ *modelCall, permits float64, now time.Duration) {
	m.add(permits, m.dearest(permits), now)
}

func (m *modelBucket) settle(c *modelCall, more float64, now time.Duration) {
	switch {
	case more > 0:
		m.start(c, more, now)
	case now == c.ended && m.spilt == 0:
		m.add(more, more, now)
	default: // a late refund may be short
		m.add(more, 0, now)
	}
}

// doubt allows for permits that were held and given back late, perhaps several times.
func (m *modelBucket) doubt(permits float64, now time.Duration) {
	m.add(0, max(m.terms.burst+m.dearest(permits)-m.used(now).most, 0), now)
}

func (*modelBucket) exit(*modelCall) {}

// revise keeps a debt whole, and leaves the rest at worst an empty bucket.
func (m *modelBucket) revise(t modelTerms, now time.Duration) {
	m.add(0, 0, now)
	least, most := min(m.level.least, m.terms.burst), min(m.level.most, m.terms.burst)
	m.add(min(least, t.burst)-least, min(most+m.spilt, t.burst)-most, now)
	m.terms, m.spilt = t, max(most+m.spilt-t.burst, m.spilt)
	if m.level.most > 0 {
		m.add(0, m.dearest(0), now)
	}
}
