package adaptive

import "math"

// The latency that is held is the base × headroom, so a base that is a quarter too low
// still keeps the workers busy. Uneven work needs a longer queue for that, and is less harmed
// by one: it gets cushion × the part of its standard deviation that is above 0.3 of the base.
const headroom, cushion = 1.35, 0.45

// course is the state of holding a limit.
type course struct {
	nextProbe float64
	proven    float64 // a limit that is known to suit the base
	rising    bool    // the last window showed no queue
	onTarget  bool    // its latency was about the target, or less

	load    load
	peak    float64 // the greatest throughput under overload
	relaxed bool    // the last load was lighter than the limit
}

// A load is what has been asked of the service since some moment.
type load struct {
	since          float64
	before         float64 // the permits that were in flight then
	held           float64 // the permits in flight, summed over time
	calls          float64 // that have ended
	ended, refused float64 // permits
	past           float64 // the permits of calls that went past the queue, which are not in ended
}

// hold ends a probe, with a limit at which some permits are in flight on average.
func (l *Limit) hold(permits float64) {
	l.phase, l.suspected, l.rising = holding, 0, false
	l.nextProbe = l.now + max(probeRest, probeRatio*(l.age()+l.base.mean))
	l.change(l.parked + permits + 0.5)
	l.proven, l.load = l.limit, load{since: l.now, before: l.inFlight}
}

// target returns the latency to hold. In doubt, it errs on the side of letting calls in.
func (l *Limit) target() float64 {
	return l.base.mean * (headroom + cushion*max(math.Sqrt(l.base.spread())-0.3, 0) + l.base.noise()/2)
}

// steer moves the limit to where latency would be on target, or probes if the target is in doubt.
func (l *Limit) steer() {
	e, noise, ok := l.read()
	if !ok || l.relaxed {
		return
	}
	step := math.Log(l.target() / e.mean)
	plain := math.Abs(step) > sure*noise+notable && l.age() >= patience/2
	if !plain && !l.enough(noise) {
		return
	}
	if w := &l.window; step < 0 && e.spread() > 2*l.base.spread() && w.quick > 0.75*w.timed {
		// A queue would hold up every call. These are slow ones that the base has missed.
		l.base.blend(e, e.calls/(e.calls+l.base.calls))
		l.newWindow()
		return
	}
	if step >= 0 {
		l.proven = min(l.proven, l.limit)
	}
	inVain := l.limit < 0.75*l.proven && step < -notable-noise // perhaps calls have become slower
	grown := l.limit > 1.5*l.proven && step < notable          // or quicker
	l.onTarget = step > -notable
	due := l.now >= l.nextProbe && l.onTarget && !plain
	if l.limit < l.least+1 && plain && step < 0 { // no cut is left to try
		due = l.now >= l.nextProbe || math.Abs(math.Log(e.mean/l.atLeast)) > notable+sure*noise
	}

	if plain {
		step -= math.Copysign(noise, step)
	} else {
		step /= 1 + (noise/notable)*(noise/notable)
		step *= l.age() / (l.age() + e.mean/2) // the window is partly the work of the last limit
	}
	l.reckonParked()
	l.capacity = (l.share() - 0.5) * math.Exp(step) / l.target()
	if inVain || grown || due {
		l.probe(probeShare)
	} else {
		l.move(step, plain)
	}
}

// move multiplies the permits of timed calls by e to the power of step.
func (l *Limit) move(step float64, plain bool) {
	wasRising := l.rising
	l.rising = plain && step > 0
	if l.lastFull < l.window.since { // a higher limit would prove nothing
		step = min(step, 0)
	} else if l.rising && wasRising {
		step *= 2
	}
	limit := l.limit + min(l.busy(), l.share())*(min(math.Exp(step), 2)-1)
	if plain {
		l.change(limit)
		return
	}
	l.set(limit)
	l.newWindow()
}

// relax doubles a limit that refuses calls though all would fit under it, were they evenly spread.
func (l *Limit) relax() {
	d, span := l.load, l.now-l.load.since
	if d.calls < several || span < 2*max(patience, l.base.mean) {
		return
	}
	d.refused *= d.ended / (d.ended + d.past) // the rest would have gone past too
	held := d.held / span
	excess := math.Log(held * (1 + d.refused/d.ended) / (0.85 * l.share()))
	doubt := 2 * math.Sqrt((1+l.base.spread())/d.calls)
	if math.Abs(excess) < doubt && doubt > notable {
		return
	}
	l.load, l.relaxed = load{since: l.now, before: l.inFlight}, false
	queued := (d.ended+d.refused)/span > l.peak && d.held/d.ended > (1+notable)*l.target()
	switch {
	case excess > -doubt && held < l.share()/2 && d.refused > d.ended && d.held/d.ended < l.target():
		// Bursts are turned away while most permits go unused, and those that get in meet no queue.
		l.set(l.limit + l.share())
		l.proven = l.limit
		l.newWindow()
	case excess > -doubt || queued:
		l.crowd, l.peak = 0, max(l.peak, d.ended/span)
	case l.inFlight-d.before > max(held/2, fewest): // it is still filling
	default:
		if d.refused > 0 {
			l.set(l.limit + l.share())
		}
		l.proven, l.relaxed = l.limit, true
		l.usual, l.usualFor = d.ended/span, 0
		l.newWindow()
	}
}
