package overload

import (
	"math"
	"time"
)

// A loop finds the rate of calls at which one reading stays at its threshold. It is a state machine
// with no clock, which is handed each tick's reading and traffic.
//
// A loop is at rest until its reading has been over the threshold for a while. It then starts to
// shed, from a little below the current throughput. Once in each period it cuts the rate if the
// reading is over the threshold, and raises the rate otherwise. It goes back to rest when it has
// had nothing to shed for some periods.
//
// A change of the rate is the natural logarithm of a factor, so that changes add up. For example,
// -0.35 cuts the rate by 30%, and 0.5 raises it by 65%.
type loop struct {
	*signalSpec
	threshold float64
	smoothed  mean
	wasOver   bool // the last reading was over the threshold
	// isUrgent is set while another signal shows that a high reading is no passing spike.
	isUrgent bool

	// The rest is zero while the loop is at rest.
	rate         float64 // in calls a second
	baseline     float64 // the throughput when shedding began
	streak       float64 // the periods for which the rate has moved one way; negative for cuts
	idlePeriods  float64 // the periods for which the loop has had nothing to shed
	isRecovering bool    // see recoveryShare
	// These sum up the period that is under way.
	traffic traffic
	reading mean
}

const (
	// maxCut and maxRise bound the change that one reading can call for.
	maxCut  = -0.35
	maxRise = 0.5

	// minRate, in calls a second, keeps a trickle going from which to learn.
	minRate = 0.1
	// Only calls can show that a delay has ended, so a loop on a delay keeps minDelayRate calls a
	// second. If futileShare of the baseline is less than that, it keeps that share.
	minDelayRate = 2
	// If the rate is below futileShare of the baseline, shedding is evidently no cure: another
	// program may be using the CPU. Cuts are then ten times smaller, to shorten the way back.
	futileShare = 0.02
	// If a delay ends while the rate is below recoveryShare of the baseline, the delay probably had
	// another cause, such as a slow database. Careful rises would then take many seconds, so the
	// rate triples in each period until the next cut.
	recoveryShare = 0.1
	recoveryRise  = 1.1
	// While a backlog is cleared, the rate stays above backlogShare of the rate that would fit.
	backlogShare = 0.6

	// A loop goes back to rest after maxIdlePeriods in which it has had nothing to shed.
	maxIdlePeriods = 10
	// A period waits at least maxSilence for a reading. If none comes, the rate rises, and the
	// period counts as silentPeriods toward maxIdlePeriods.
	maxSilence    = time.Second
	silentPeriods = 5
	// Readings that are too few to act on are averaged over sparseSmoothing, so that they can add up.
	sparseSmoothing = 10 * time.Second

	// fewCalls is added to counts of calls, so that chance does not decide when they are small.
	fewCalls = 3
)

// observe takes the traffic and the reading of the latest tick. Of late, the rule's calls have been
// completed at the rate throughput. inForce is the lowest rate of all the rule's loops.
func (l *loop) observe(latest traffic, reading mean, throughput, inForce float64) {
	if l.smoothed.weight > l.minWeight {
		l.smoothed.fade(latest.length, l.smoothing)
	} else {
		l.smoothed.fade(latest.length, sparseSmoothing)
	}
	l.smoothed.add(reading)

	if l.rate == 0 {
		if reading.weight > 0 {
			l.startIfOverloaded(reading.value(), throughput)
		}
		return
	}
	l.traffic.add(latest)
	l.reading.add(reading)
	if l.periodIsOver() {
		l.adjust(throughput, inForce)
		l.traffic = traffic{}
		l.reading = mean{}
	}
}

// startIfOverloaded starts to shed if two readings in a row and the average are over the threshold.
// So neither a short spike nor one very high reading sheds anything.
func (l *loop) startIfOverloaded(reading, throughput float64) {
	isOver := reading > l.threshold
	hasLasted := l.smoothed.weight >= l.minWeight && l.smoothed.value() > l.threshold
	if isOver && l.wasOver && (hasLasted || l.isUrgent) {
		change := max(l.changeFor(l.smoothed.value()), maxCut)
		l.rate = max(throughput*math.Exp(change), minRate)
		l.baseline = throughput
	}
	l.wasOver = isOver
}

// minPeriod returns the least time between two changes. For a delay, that is at least the
// threshold, since the effect of a change cannot be seen until calls have waited that long.
func (l *loop) minPeriod() time.Duration {
	if l.isDelay {
		return max(l.period, time.Duration(l.threshold*float64(time.Second)))
	}
	return l.period
}

func (l *loop) periodIsOver() bool {
	length := l.minPeriod()
	if l.reading.weight == 0 {
		length = max(2*length, maxSilence)
	}
	return l.traffic.length >= length-tick/2 // a tick may come a little early
}

// adjust changes the rate at the end of a period.
func (l *loop) adjust(throughput, inForce float64) {
	reading := l.reading.value()
	reading += l.lookAhead * (reading - l.smoothed.value())

	if reading > l.threshold {
		l.cut(reading, throughput, inForce)
	} else {
		l.raise(reading, inForce)
	}
}

func (l *loop) cut(reading, throughput, inForce float64) {
	l.streak = min(l.streak, 0) - 1
	l.idlePeriods = 0
	l.wasOver = true
	if l.isRecovering { // the recovery has overshot, so the service can do less than it could
		l.isRecovering = false
		l.baseline = throughput
	}
	change := max(l.changeFor(reading), maxCut) + l.queueDrift()
	if l.rate < l.baseline*futileShare {
		change /= 10
	}

	// A cut starts from the rate at which calls really entered. That is below this loop's rate if
	// another loop is stricter, or if fewer calls came.
	l.rate = min(l.rate, inForce)
	if l.traffic.shed == 0 {
		l.rate = min(l.rate, float64(l.traffic.admitted+fewCalls)/l.traffic.length.Seconds())
	}

	var floor float64
	if l.isDelay {
		floor = min(l.baseline*futileShare, minDelayRate)
	} else {
		// A reading such as CPU stays high until the backlog is cleared. To go on cutting meanwhile
		// would leave the service with nothing to do afterwards.
		floor = min(l.rate, backlogShare*throughput*l.threshold/reading)
	}
	l.rate = max(l.rate*math.Exp(change), floor, minRate)
}

func (l *loop) raise(reading, inForce float64) {
	hasReading := l.reading.weight > 0
	periods := 1.0
	drift := l.queueDrift()
	if hasReading {
		// A good reading that took several periods to come counts for all of them.
		periods = max(l.traffic.length.Seconds()/l.minPeriod().Seconds(), 1)
		if l.isDelay && !l.wasOver && l.rate < l.baseline*recoveryShare {
			l.isRecovering = true
		}
		l.wasOver = false
		// If calls were queueing, the reading would have shown it by now. So the calls that have
		// not completed are streams, and they are no reason to lower the rate.
		if l.streak >= maxIdlePeriods {
			drift = max(drift, 0)
		}
	}
	l.streak = max(l.streak, 0) + periods
	change := min(l.changeFor(reading)*periods, maxRise*min(periods, 2))
	if l.isRecovering && hasReading {
		change = recoveryRise
	}
	l.rate = max(l.rate*math.Exp(change+drift), minRate)

	// If another loop is far stricter, the calls that were shed are that loop's doing.
	isNeeded := l.traffic.shed > 0 && l.rate < 100*inForce
	switch {
	case isNeeded:
		l.idlePeriods = 0
	case hasReading:
		l.idlePeriods += periods
	default:
		l.idlePeriods += silentPeriods
	}
	if l.idlePeriods >= maxIdlePeriods {
		l.rest()
	}
}

// changeFor returns the change of the rate that a reading calls for.
func (l *loop) changeFor(reading float64) float64 {
	gain := l.gain
	if l.isDelay { // one period of excess calls adds a larger share to a short delay than to a long delay
		gain *= min(l.threshold/l.period.Seconds(), 1)
	}
	headroom := 1 - reading/l.threshold
	// A run of rises speeds up most, five times as much, when the reading is far below its threshold.
	return gain*headroom + l.acceleration*l.streak*(1+4*max(headroom, 0))
}

// queueDrift returns the change that would keep a queue at its present length. If 100 calls were
// admitted and 80 completed, that is a cut by a fifth. With the drift taken care of,
// [loop.changeFor] need only correct the distance from the threshold.
func (l *loop) queueDrift() float64 {
	if !l.isDelay {
		return 0
	}
	ratio := float64(l.traffic.completed+fewCalls) / float64(l.traffic.admitted+fewCalls)
	return math.Log(min(max(ratio, 0.5), 2))
}

// rest stops the shedding, and forgets all but the average reading.
func (l *loop) rest() {
	*l = loop{signalSpec: l.signalSpec, threshold: l.threshold, smoothed: l.smoothed}
}

// setThreshold is for a reload. The loop usually keeps its rate, so that a small change does not let
// a flood in. It stops shedding at once if the threshold is raised above the reading, and either
// the threshold is far above it or shedding has not been able to hold the reading down.
func (l *loop) setThreshold(threshold float64) {
	reading := l.currentReading()
	isRaisedAbove := threshold > max(l.threshold, reading)
	isFarAbove := threshold > 2*reading
	wasNotHeld := reading > 1.1*l.threshold
	if isRaisedAbove && (isFarAbove || wasNotHeld) {
		l.rest()
	}
	l.threshold = threshold
}

// currentReading returns the average reading, or 0 once that is stale.
func (l *loop) currentReading() float64 {
	if l.smoothed.weight < 0.5 {
		return 0
	}
	return l.smoothed.value()
}

// traffic is what a rule's calls did in some length of time.
type traffic struct {
	length         time.Duration
	admitted, shed int64 // counted only while the rule sheds
	completed      int64
}

func (t *traffic) add(more traffic) {
	t.length += more.length
	t.admitted += more.admitted
	t.shed += more.shed
	t.completed += more.completed
}

// A mean is a weighted average. The zero mean has no readings.
type mean struct{ sum, weight float64 }

func (m mean) value() float64 {
	if m.weight == 0 {
		return 0
	}
	return m.sum / m.weight
}

func (m *mean) add(more mean) {
	m.sum += more.sum
	m.weight += more.weight
}

// fade lowers the weight of the readings so far, which makes m a moving average over about span.
func (m *mean) fade(elapsed, span time.Duration) {
	keep := math.Exp(-elapsed.Seconds() / span.Seconds())
	m.sum *= keep
	m.weight *= keep
}
