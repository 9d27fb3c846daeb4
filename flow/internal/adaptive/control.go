package adaptive

import (
	"math"
	"time"
)

// openAfter is how long a limit may go without being reached.
const openAfter = 10

// control is what the two phases that limit calls have in common.
type control struct {
	capacity  float64 // the throughput under overload
	suspected float64 // the latency that led to limiting, until a probe has judged it
	atLeast   float64 // the latency under the least limit
	slowest   float64 // the longest latency of late
	lastFull  float64 // when a call was last refused

	// After a change, no call counts until the excess has drained and the rest turned over.
	draining  bool
	drainedAt float64
	turnover  float64

	course
}

// Refuse notes that calls have found no room.
func (l *Limit) Refuse(permits int64) {
	l.load.refused += float64(permits)
	l.lastFull = l.now
}

// Due returns the time until which a limit holds, unless a call ends.
func (l *Limit) Due() time.Duration { return time.Duration(l.due() / nanosecond) }

func (l *Limit) due() float64 {
	return l.lastHeard + 2*max(2*l.base.mean*(1+l.base.spread()), l.suspected, l.slowest, patience)
}

// supervise sees to what no call that ends would bring about.
func (l *Limit) supervise() {
	if l.inFlight < l.limit/2 { // calls have had room, so their silence means nothing
		l.lastHeard = l.now
	}
	switch {
	case l.now-l.lastFull > openAfter*max(l.base.mean, 1) && l.inFlight < l.limit:
		l.open()
	case l.now >= l.due() && l.lastFull >= l.lastHeard:
		// Nothing that can be timed is getting through, so make room for some that can.
		l.parked, l.lastHeard = l.inFlight, l.now
		l.change(max(l.limit, l.probeLimit(probeShare)))
	case l.phase == holding:
		l.relax()
	}
	if l.draining && l.inFlight <= l.limit+0.5 {
		l.draining, l.drainedAt = false, l.now
		if l.suspected > 0 && l.streak.late == 0 {
			l.gauge()
		}
	}
}

// gauge takes the capacity from the calls that have ended since the queue formed, for no worker
// has been idle. Until the queue has been worked off they are few.
func (l *Limit) gauge() {
	l.capacity = l.streak.throughput(l.now)
	l.peak = l.capacity
}

// change sets the limit, and measures afresh once the service has got used to it.
func (l *Limit) change(limit float64) {
	l.set(limit)
	l.draining, l.drainedAt, l.turnover = true, l.now, l.share()
	l.newWindow()
}

// share returns the part of the limit that is left for timed calls.
func (l *Limit) share() float64 { return max(l.limit-l.parked, 1) }

// settling reports whether a call ended too soon after a change to show its effect.
func (l *Limit) settling(c Call, latency float64) bool {
	fresh := latency <= l.now-l.drainedAt
	if l.draining && fresh && latency > l.base.mean { // it got in past the limit, so the excess may never drain
		l.draining, l.drainedAt = false, l.now
	}
	switch {
	case !l.draining && (l.turnover <= 0 || c.Failed && fresh):
		return false
	case c.Failed && !l.isQuick(latency): // the service may still be working on it
		l.turnover = l.share()
	case !l.draining:
		l.turnover -= c.permits()
	}
	l.newWindow()
	return true
}

// sinceChange returns a latency without what the excess added to it before it drained.
// A call that was being worked on by then is allowed twice the mean age of such calls.
func (l *Limit) sinceChange(latency float64) float64 {
	since := l.now - l.drainedAt
	if latency > since && l.known() { // the crowd that it met may have slowed it for good
		latency = min(latency, l.base.mean*(1+sure*math.Sqrt(l.base.spread())))
	}
	latency = min(latency, since+l.base.mean*(1+l.base.spread()))
	l.slowest = max(latency, 0.98*l.slowest)
	return latency
}

// read returns the window's latency and its noise, if it has enough calls to go by. If most
// of them time out there is no latency to go by, and it halves the limit instead.
func (l *Limit) read() (e estimate, noise float64, ok bool) {
	w, e := &l.window, l.window.estimate()
	switch {
	case w.timed < fewest || l.age() < max(e.mean, glance/2):
		return e, 0, false
	case w.late > w.calls && w.quick <= (w.timed-w.late)/2:
		l.nextProbe = l.now
		l.change(l.limit - l.share()/2)
		return e, 0, false
	case w.quickest > (1+notable)*l.target(): // no few slow calls explain that
		return e, e.noise(), e.calls > 0
	}
	return e, max(e.noise(), math.Sqrt(l.base.spread()/e.calls)), e.calls > 0
}

// enough reports whether the window needs no more calls. A few may all be quick ones,
// whatever they say of their own noise.
func (l *Limit) enough(noise float64) bool {
	return noise <= precision*math.Sqrt(1+l.base.spread()) && l.window.calls >= 3*several || l.age() >= longest
}
