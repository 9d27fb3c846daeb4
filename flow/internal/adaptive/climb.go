package adaptive

import "math"

// A climb finds a queue that some calls go past, as those do that a cache answers. They are
// quick however long it grows, so it shows only in the others: the least of their latencies
// keeps rising, and so do the calls in flight. If work is merely uneven, or has become slower,
// calls go on ending at the latencies at which they have ended before.
type climb struct {
	rung  float64 // the typical latency of the calls that do not go past, when it last rose
	crowd float64 // the permits in flight then
	foot  float64 // the first rung
	rungs int     // those since

	// Since a call last took about as long as the rung, these took longer, and these far less.
	beyond     tally
	past       estimate
	pastBefore float64 // the latency of those that took far less on the rung before
}

// enoughRungs is more than a service climbs when it becomes slower.
const enoughRungs = 3

// ascend takes in a call that has ended while nothing is limited.
func (l *Limit) ascend(c Call, latency float64) {
	switch k := &l.climb; {
	case l.inFlight < chanceQueue:
		k.rung = 0
	case k.rung == 0:
	case latency < k.rung/4:
		k.past.add(latency)
	case latency <= quickFactor*k.rung:
		k.beyond, k.past = tally{since: l.now}, estimate{}
	default:
		c.Failed = false // one that timed out has queued too
		k.beyond.add(c, latency, false)
		if k.beyond.calls >= 2*fewest {
			l.stepUp()
		}
	}
}

func (l *Limit) stepUp() {
	k := &l.climb
	foot, rungs, past := k.foot, k.rungs+1, k.past.mean
	if l.inFlight <= k.crowd+k.beyond.throughput(l.now)*k.rung/8 { // a queue would have grown by more
		foot, rungs = k.beyond.typical(), 0
	}
	// Brief calls that slow down with the rest are not going past anything.
	if rungs >= enoughRungs && k.past.calls >= k.beyond.calls/8 && past < (1+2*notable)*k.pastBefore {
		l.overlookPast()
		return
	}
	l.standOn(k.beyond.typical())
	k.foot, k.rungs, k.pastBefore = foot, rungs, past
}

// overlookPast starts to watch only the calls that meet the queue, which then looks like any other.
func (l *Limit) overlookPast() {
	k := &l.climb
	l.floor, l.parked = 3*k.past.mean, 0
	base := max(k.foot, l.floor)
	l.base = estimate{base, base * base, fewest}
	l.watch = watch{usual: k.beyond.throughput(l.now)}
	l.open()
}

// findFooting starts a climb afresh if the window shows that it has lost touch with the calls.
func (l *Limit) findFooting() {
	k := &l.climb
	if typical := l.window.typical(); typical > 4*k.rung || l.inFlight < k.crowd-sure*math.Sqrt(k.crowd) {
		l.standOn(typical)
	}
}

func (l *Limit) standOn(rung float64) {
	l.climb = climb{rung: rung, crowd: l.inFlight, foot: rung, beyond: tally{since: l.now}}
}
