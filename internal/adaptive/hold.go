package adaptive

import "math"

// The latency that is held is the base × headroom, plus cushion × its standard deviation:
// uneven work needs a longer queue to keep the workers busy, and is less harmed by one.
const headroom, cushion = 1.22, 0.45

// course is the state of holding a limit.
type course struct {
	nextProbe float64
	proven    float64 // a limit that is known to suit the base
	rising    bool    // the last window showed no queue

	load    load
	relaxed bool    // the last load was lighter than the limit
	crowd   float64 // the permits that led to limiting, until a load has borne them out
}

// A load is what has been asked of the service since some moment.
type load struct {
	since          float64
	before         float64 // the permits that were in flight then
	held           float64 // the permits in flight, summed over time
	calls          float64 // that have ended
	ended, refused float64 // permits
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
	return l.base.mean * (headroom + cushion*math.Sqrt(l.base.spread()) + l.base.noise()/2)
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
	if step >= 0 {
		l.proven = min(l.proven, l.limit)
	}
	inVain := l.limit < 0.75*l.proven && step < -notable-noise // perhaps calls have become slower
	grown := l.limit > 1.5*l.proven && step < notable          // or quicker
	due := l.now >= l.nextProbe && !plain

	if !plain {
		step /= 1 + (noise/notable)*(noise/notable)
	}
	if l.reckonParked(); l.limit > l.least || l.least == 1 {
		l.capacity = max(l.share()-0.5, 0.5) * math.Exp(step) / l.target()
	}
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

// relax doubles or lifts the limit if all calls would fit under it, were they evenly spread.
func (l *Limit) relax() {
	d, span := l.load, l.now-l.load.since
	if d.calls < several || span < 2*max(patience, l.base.mean) {
		return
	}
	l.load, l.relaxed = load{since: l.now, before: l.inFlight}, false
	switch held := d.held / span; {
	case held*(1+d.refused/d.ended) > 0.85*l.share():
		l.crowd = 0
	case l.inFlight-d.before > max(held/2, fewest): // it is still filling
	case d.refused > 0:
		l.set(l.limit + l.share())
		l.proven, l.relaxed = l.limit, true
		l.newWindow()
	default:
		l.usual, l.usualFor, l.excused = held/l.base.mean, 0, 2*l.crowd
		l.open()
	}
}
