package limiter

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/flow/internal/adaptive"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/stripe"
)

// An autoLimit is the part of a limit that only "concurrency: auto" has. The rest
// is a fixed limit of the rule's max.
type autoLimit struct {
	least   int64
	reserve float64
	low     share
}

// setAuto gives each level a share of its own, so that a request tells its level.
func (l *limit) setAuto(least int64, reserve float64) {
	l.ordinary = new(*l.ordinary)
	l.auto = &autoLimit{least: least, reserve: reserve, low: *l.ordinary}
	l.auto.low.level, l.whole.level = chain.Low, chain.High
}

// A learner is the part of a key's state that only an auto limit needs. It is kept under a
// fixed limit too, in case the rule changes back.
type learner struct {
	adaptive.Limit
	low, high int64 // the permits that calls of these levels hold
	rush      rush

	// These two are used without the lock.
	sampleUntil atomic.Int64   // of the calls that start before this time, only a sample is timed
	refused     stripe.Counter // permits of which Limit has yet to be told
}

// The bits of a charge's ticket.
const (
	ticketLow = 1 << iota
	ticketHigh
	ticketFounder
)

// sampleFor is how long a rush is taken to last.
const sampleFor = 100 * time.Millisecond

// For calls so brief that even the sample's trips to the lock would show, it is thinned again.
// The factor is a prime, so that a clock with a coarse step still picks evenly.
const brief, briefSample = 10 * time.Microsecond, 13

func (d *desk) inFlight() *inFlight { return d.meter.(*inFlight) }

func (f *inFlight) startLearning() *learner {
	if f.learner == nil {
		f.learner = new(learner)
	}
	return f.learner
}

// advance brings the learner up to date, if there is one.
func (f *inFlight) advance(l *limit, now time.Duration) {
	if f.learner == nil {
		return
	}
	f.learner.Bound(l.auto.least, l.permits)
	if f.learner.Limiting() {
		if n := f.learner.refused.Drain(); n > 0 {
			f.learner.Refuse(n)
		}
	}
	f.learner.Advance(now, f.permits)
}

// ticket counts a call in that is about to be charged. A learner is large, and callers may
// choose the keys, so a key gets one only when two of its calls meet.
func (f *inFlight) ticket(r request, permits int64) int64 {
	if f.learner == nil {
		if f.permits == 0 {
			return 0
		}
		f.startLearning()
		f.advance(r.limit, r.now)
	}
	return f.learner.admit(r.level, permits)
}

func (f *inFlight) limiting() bool { return f.learner != nil && f.learner.Limiting() }

func (f *inFlight) refuse(permits int64) {
	if f.learner != nil {
		f.learner.Refuse(permits)
	}
}

// limitFor returns the present limit for the calls that a share is for. A reserve
// leaves the others at least one permit, or nothing could be learnt from them.
func (f *inFlight) limitFor(s *share) int64 {
	if !f.limiting() {
		return s.capacity
	}
	permits := f.learner.Permits()
	if reserve := s.limit.auto.reserve; reserve > 0 && s.level != chain.High {
		permits = max(permits-int64(math.Ceil(reserve*float64(permits)-1e-9)), 1) // 10% of 30 is 3
	}
	return min(permits, s.capacity)
}

// freeUnderLearnt counts against a call only those of its level and above. So a higher call
// goes past the limit for a moment, and the next permit that comes free is not given to a
// lower one. A call with none against it always fits, however heavy.
func (f *inFlight) freeUnderLearnt(r request) int64 {
	held := f.permits
	switch r.level {
	case chain.High:
		held = f.learner.high
	case chain.Normal:
		held -= f.learner.low
	case chain.Low:
	}
	if held == 0 {
		return max(f.limitFor(r.share), r.permits)
	}
	return f.limitFor(r.share) - held
}

// admit counts a call in, and returns its ticket.
func (a *learner) admit(level chain.Level, permits int64) (ticket int64) {
	switch level {
	case chain.Low:
		a.low, ticket = a.low+permits, ticketLow
	case chain.High:
		a.high, ticket = a.high+permits, ticketHigh
	case chain.Normal:
	}
	if a.Enlist() {
		ticket |= ticketFounder
	}
	return ticket
}

// release undoes admit.
func (a *learner) release(charge chain.Charge) {
	switch {
	case charge.Ticket&ticketLow != 0:
		a.low -= charge.Permits
	case charge.Ticket&ticketHigh != 0:
		a.high -= charge.Permits
	}
	if charge.Ticket&ticketFounder != 0 {
		a.Discharge()
	}
}

func (a *learner) forget() { a.Limit = adaptive.Limit{} }

// stands returns how many calls one that is exiting stands for, which is 0 if it need
// not be timed. A sample is enough in a rush, and of a healthy service's calls that are alone
// in flight. It is the one that the statistics take, so the clock is read no more often.
func (a *learner) stands(c *chain.Call, g *chain.Grant, alone bool) int64 {
	if g.Ticket&ticketFounder != 0 || (!alone || a.Limiting()) && int64(c.Start()) >= a.sampleUntil.Load() {
		return 1
	}
	stands := c.Sample()
	if stands <= 1 || c.Latency() >= brief {
		return stands
	}
	if c.End()%briefSample != 0 {
		return 0
	}
	return stands * briefSample
}

// learn takes in a call that has ended, and returns the charge to refund. A call
// with no latency is one that was untimed.
func (a *learner) learn(c *chain.Call, charge chain.Charge, o chain.Outcome, stands int64) chain.Charge {
	if a.rush.join(c.End()) {
		a.sampleUntil.Store(int64(c.End() + sampleFor))
	}
	if stands > 0 && c.Latency() > 0 && (o == chain.Succeeded || o == chain.Failed) {
		a.Learn(adaptive.Call{
			Latency: c.Latency(), Permits: charge.Permits, Stands: stands,
			Failed: o == chain.Failed, Founder: charge.Ticket&ticketFounder != 0,
		})
		charge.Ticket &^= ticketFounder
	}
	return charge
}

// teach is Exit for a call that has run under an auto limit.
func (l *limiter) teach(c *chain.Call, g *chain.Grant, o chain.Outcome, stands int64) {
	now, charge := c.End(), g.Charge
	l, key := l.heir(c, g.Key)
	d := l.open(key, now)
	if a := d.inFlight().learner; a != nil && d.limit.auto != nil {
		charge = a.learn(c, charge, o, stands)
	}
	d.refund(charge, chain.Normal)
	l.state.close(d)
}
