// Package adaptive learns a concurrency limit from the calls to a service.
//
// A service has a base latency, which calls have when none queues. By Little's law it
// is fully used with throughput × base permits in flight, and any more only wait. But
// a queue and a service that has merely become slower look alike, until fewer calls
// are let in: that shortens only a queue. So a [Limit] has four phases, and a file for each:
//
//	found   take the base from the first calls to enter
//	watch   limit nothing, and look for a queue that does not go away
//	probe   let in too few calls for any to queue, and measure the base again
//	hold    keep latency a little above the base, so that no worker is idle
//
//	found → watch → probe ⇄ hold → watch
//
// While it watches, a climb looks for calls that go past the queue and would hide it.
//
// Times are in seconds. Two latencies are compared by the logarithm of their ratio, so
// 0.1 is about a tenth. The simulation in bench/auto shows what a change here does.
package adaptive

import (
	"math"
	"time"
)

const (
	// Nothing is concluded from fewer calls than fewest, and little from fewer than several.
	fewest, several = 8, 32
	// A difference is put down to chance unless it is of sure standard errors, and does
	// not matter unless it is notable.
	sure, notable = 3, 0.1

	// A call is quick if it takes at most quickFactor × the base. However latency is
	// distributed, a third of all calls are (Markov's inequality), and behind a queue
	// none is. quickMargin keeps the jitter of very short calls from looking like one.
	quickFactor, quickMargin = 1.5, 0.0002

	// glance is the shortest window, and patience the shortest overload that is acted on.
	// A measurement ends when its noise is down to precision, or after the longest time.
	glance, patience, longest, precision = 0.1, 0.5, 3, 0.025

	// forgetAfter is the longest that a limit goes unused before it is as good as new.
	forgetAfter = 60
	nanosecond  = 1e-9
)

type phase uint8

const (
	founding phase = iota
	watching
	probing
	holding
)

// A Limit is the state of the algorithm for one service. The zero Limit has learnt
// nothing, and needs only [Limit.Bound]. It is not safe for concurrent use.
type Limit struct {
	phase              phase
	least, most, limit float64
	now, inFlight      float64
	lastHeard          float64 // when a call last said something about latency

	base   estimate
	floor  float64 // calls quicker than this have been seen to go past the queue
	parked float64 // permits in flight that no timed call accounts for, such as those of streams
	watch          // what is above and its first fields are all that most calls touch

	window tally // the calls since the last decision
	climb  climb
	control
	founders
}

// A Call is what a [Limit] learns from a call that has ended.
type Call struct {
	Latency time.Duration
	Permits int64
	// Stands is the number of calls that it stands for, which is above 1 for a sample.
	Stands int64
	// Failed calls never count towards the base, or time-outs would become normal.
	Failed bool
	// Founder is what [Limit.Enlist] returned for it.
	Founder bool
}

func (c Call) permits() float64 { return float64(c.Permits * c.Stands) }

// Bound keeps the limit between least and most.
func (l *Limit) Bound(least, most int64) {
	if l.least != float64(least) || l.most != float64(most) {
		l.least, l.most = float64(least), float64(most)
		l.set(l.limit)
	}
}

// Permits returns the present limit.
func (l *Limit) Permits() int64 {
	if !l.Limiting() {
		return int64(l.most)
	}
	return int64(l.limit + 0.5)
}

// Limiting reports whether the service is taken to be overloaded.
func (l *Limit) Limiting() bool { return l.phase >= probing }

// Idle reports whether so little would be lost that l may be dropped. What is known of a
// healthy service is kept no longer than it took to learn, so a brief visit leaves nothing.
func (l *Limit) Idle(now time.Duration) bool {
	unused := now.Seconds() - l.now
	return l.phase == founding || unused > forgetAfter || !l.Limiting() && unused > l.calm
}

// Advance tells l the time and the permits in flight, before a call enters or exits.
func (l *Limit) Advance(now time.Duration, inFlight int64) {
	passed, before := max(float64(now)*nanosecond-l.now, 0), l.inFlight
	l.now += passed
	l.inFlight = float64(inFlight)
	if l.inFlight < l.parked {
		l.parked = l.inFlight
	}
	switch {
	case l.Limiting():
		l.load.held += passed * max(min(before+1, l.inFlight)-l.parked, 0)
		l.supervise()
	case l.phase == founding:
	case l.inFlight-l.parked <= 1+l.usual*l.base.mean/2:
		l.drain()
	case l.inFlight < before: // a burst that is being worked off is no overload
	default:
		if l.inFlight > before {
			l.arrive()
		}
		l.crowd = max(l.crowd, l.inFlight-l.parked)
		if l.crowded() {
			l.suspect()
		}
	}
}

// Learn takes in a call that has just ended.
func (l *Limit) Learn(c Call) {
	latency := float64(c.Latency) * nanosecond
	if latency < l.floor {
		l.load.past += c.permits()
		return
	}
	if l.Limiting() {
		l.load.calls++
		l.load.ended += c.permits()
		if l.suspected > 0 {
			l.streak.add(c, latency, l.isQuick(latency))
		}
	}
	if c.Failed && !c.Founder && latency < l.base.mean/4 { // it was turned away, and met no queue
		l.window.failed++
		return
	}
	l.lastHeard = l.now
	if l.Limiting() {
		settling := l.settling(c, latency)
		latency = l.sinceChange(latency)
		if settling {
			return
		}
	}
	l.window.add(c, latency, l.isQuick(latency))

	switch l.phase {
	case founding:
		l.found(c, latency)
	case watching:
		l.ascend(c, latency)
		l.look()
	case probing:
		l.measure()
	case holding:
		l.steer()
	}
}

func (l *Limit) isQuick(latency float64) bool { return latency <= quickFactor*l.base.mean+quickMargin }

func (l *Limit) set(limit float64) { l.limit = max(min(limit, l.most), l.least) }

func (l *Limit) newWindow() { l.window = tally{since: l.now, before: l.inFlight} }

// age returns how long the window has been open.
func (l *Limit) age() float64 { return l.now - l.window.since }

// busy returns the mean permits in flight that the window's calls account for.
func (l *Limit) busy() float64 { return l.window.latency / max(l.age(), nanosecond) }

// reckonParked moves parked towards the permits that the window leaves unexplained. It
// rises slowly and falls at once, because too many would keep a probe from going deep enough.
func (l *Limit) reckonParked() {
	rest := max(l.inFlight-l.busy(), 0)
	if rest < l.busy()/4+sure*math.Sqrt(l.busy()+1) {
		rest = 0
	}
	l.parked = min(l.parked+(rest-l.parked)/3, rest)
}
