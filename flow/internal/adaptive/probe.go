package adaptive

import "math"

const (
	// probeShare is the share of the capacity that a probe uses.
	probeShare = 0.75
	// Between probes lie at least probeRest seconds, and probeRatio × the length of one.
	probeRest, probeRatio = 10, 30
)

// probe lets in a share of the calls that the service is thought to work on at once.
func (l *Limit) probe(share float64) {
	l.phase = probing
	l.change(l.probeLimit(share))
}

func (l *Limit) probeLimit(share float64) float64 {
	return l.parked + max(math.Round(share*l.capacity*l.base.mean), 1)
}

// measure ends a probe when it has found the base.
func (l *Limit) measure() {
	e, noise, ok := l.read()
	if !ok {
		return
	}
	shift := math.Log(e.mean / l.base.mean)
	slower := shift > math.Log(quickFactor)+noise
	saturated := l.window.throughput(l.now) > (0.8+2*noise)*l.capacity
	confirmed := e.calls >= several && l.base.calls >= several && math.Abs(shift)+noise < notable
	margin := 1 + 2*notable + noise

	switch {
	case l.parked >= 1 && l.busy() > margin*l.share(): // parked permits have come back, and are in use
		l.parked = max(l.limit-margin*l.busy(), 0)
		l.probe(probeShare)
	case slower && l.known() && l.suspected > 0 && e.mean > 0.8*l.suspected: // there never was a queue
		l.base = e
		l.hold(2*max(l.usual, l.capacity)*l.target() + chanceQueue)
	case !l.enough(noise) && !confirmed:
	case l.busy() < (l.inFlight-l.parked)/2 && l.age() < 3*longest: // the slow calls have yet to end
	case l.onTarget && e.mean > (1+sure*noise)*l.target(): // the service has changed meanwhile, and it cannot say how
		l.hold(l.share())
	case shift > 0 && l.least > l.probeLimit(probeShare):
		l.probeAbove(e)
	case saturated && shift < -notable-noise && l.limit > max(l.least, l.parked+1): // calls may still queue
		l.base = e
		l.probe(probeShare * probeShare)
	default:
		l.conclude(e, math.Hypot(noise, l.base.noise()), slower)
	}
}

// probeAbove stands in for a probe that the least limit keeps from going deep enough. If
// half as many calls again take hardly longer, then none was queueing.
func (l *Limit) probeAbove(e estimate) {
	switch {
	case l.limit == l.least:
		l.atLeast = e.mean
		l.change(1.5 * l.least)
	case e.mean < (1+2*notable)*l.atLeast:
		l.base = e
		l.hold(l.share())
	default:
		l.hold(0)
	}
}

// conclude takes in the latency that a probe has found. Doubt is the noise in its
// difference from the base.
func (l *Limit) conclude(e estimate, doubt float64, slower bool) {
	shift := math.Log(e.mean / l.base.mean)
	first := l.suspected > 0 && !l.known() && e.calls >= 3*several // good measurement, so a rise is no surprise
	calmer := e.calls >= 3*several && e.spread() < l.base.spread()/4
	alone := l.share() < 1.5 && shift > 2*notable // no queue explains that
	switch {
	case calmer || alone || math.Abs(shift) > sure*doubt:
		l.base = e
	case shift > 2*notable: // a base that is too low costs throughput, and then there is less to learn from
		l.base.calls = min(l.base.calls, e.calls/2)
		fallthrough
	default:
		l.base.calls = min(l.base.calls, max(4*e.calls, 3*several))
		l.base.blend(e, e.calls/(e.calls+l.base.calls))
	}
	permits := max(l.capacity*l.target(), 1) // one call at a time shows nothing of the capacity
	if slower {                              // it has no fewer workers for that
		permits = max(permits, l.proven-l.parked)
	}
	l.hold(permits)
	if shift > notable+doubt && !first || shift < -2*(notable+doubt) { // calls may have queued even so
		l.nextProbe = l.now + (l.nextProbe-l.now)/5
	}
}
