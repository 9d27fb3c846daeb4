package overload

import (
	"math"
	"time"
)

const (
	// One change of the rate is at most these factors, as logarithms.
	deepestCut, highestRise = -0.35, 0.5
	// lowestRate, in calls a second, keeps a trickle going to learn from.
	lowestRate = 0.1
	// Only calls can show that a wait has ended. A busy service keeps this many a second.
	probeRate = 2
	// Below this share of the throughput at which it began to shed, shedding is evidently
	// no cure. A loop then cuts ten times more gently, so as not to have far to come back.
	futileShare = 0.02
	// A wait that ends while the rate is below this share of that throughput seems to have had
	// another cause. Rising with the usual care would then take many seconds.
	hopefulShare, hopefulRise = 0.1, 1.1
	// A backlog is cleared at no less than this share of the rate that would fit.
	backlogShare = 0.6
	// A loop lets go after this many periods in which it has had nothing to do. One with no
	// reading is longer, and counts as several.
	calmPeriods, silentPeriods = 10, 5
	// Readings that are too few to act on are kept for about this long.
	sparseSmoothing = 10 * time.Second
)

// An interval is what a rule's calls did between two moments.
type interval struct {
	length                    time.Duration
	admitted, shed, completed int64 // the first two only while it sheds
}

func (i *interval) add(more interval) {
	*i = interval{i.length + more.length, i.admitted + more.admitted, i.shed + more.shed, i.completed + more.completed}
}

// A loop finds the rate of calls at which one reading is at its threshold. It is a state
// machine that is handed what has happened.
type loop struct {
	*temper
	threshold float64
	smoothed  mean
	wasOver   bool // the last reading
	// isUrgent is set while there is other proof that a high reading is no passing spike.
	isUrgent bool

	// The rest is zero unless it is shedding.
	rate      float64 // calls a second
	origin    float64 // the throughput at which it began
	streak    float64 // periods of change in one direction: negative for cuts
	calm      float64 // periods
	isHopeful bool    // see hopefulShare
	// The period under way.
	traffic interval
	reading mean
}

// shown returns the smoothed reading, or 0 once that is stale.
func (l *loop) shown() float64 {
	if l.smoothed.weight < 0.5 {
		return 0
	}
	return l.smoothed.value()
}

func (l *loop) release() { *l = loop{temper: l.temper, threshold: l.threshold, smoothed: l.smoothed} }

// moveThreshold keeps what the loop has learnt, unless the threshold has been raised clear of
// the reading: far above it, or above one that shedding could not hold at the old threshold.
func (l *loop) moveThreshold(threshold float64) {
	const holdsWithin = 1.1
	reading := l.shown()
	if threshold > max(l.threshold, reading) && (threshold > 2*reading || reading > holdsWithin*l.threshold) {
		l.release()
	}
	l.threshold = threshold
}

// observe takes the latest interval and its reading. Recently the rule's calls have been
// completed at the rate throughput, and it has admitted them at up to the rate inForce.
func (l *loop) observe(latest interval, reading mean, throughput, inForce float64) {
	if l.smoothed.weight > l.evidence {
		l.smoothed.fade(latest.length, l.smoothing)
	} else {
		l.smoothed.fade(latest.length, sparseSmoothing)
	}
	l.smoothed.add(reading)

	if l.rate == 0 {
		if reading.weight > 0 {
			l.consider(reading.value(), throughput)
		}
		return
	}
	l.traffic.add(latest)
	if l.reading.add(reading); l.isDue() {
		l.adjust(throughput, inForce)
		l.traffic, l.reading = interval{}, mean{}
	}
}

// consider starts to shed if the trouble has lasted. Neither a short spike is enough, which
// moves the average little, nor a single reading however high.
func (l *loop) consider(reading, throughput float64) {
	isOver := reading > l.threshold
	hasLasted := l.smoothed.weight >= l.evidence && l.smoothed.value() > l.threshold
	if isOver && l.wasOver && (hasLasted || l.isUrgent) {
		l.rate = max(throughput*math.Exp(max(l.change(l.smoothed.value()), deepestCut)), lowestRate)
		l.origin = throughput
	}
	l.wasOver = isOver
}

// longestSilence is how long a period waits for a reading. Without one, the rate rises.
const longestSilence = time.Second

// shortestPeriod is no shorter than a wait, whose effect could not be seen before.
func (l *loop) shortestPeriod() time.Duration {
	if l.queue {
		return max(l.period, time.Duration(l.threshold*float64(time.Second)))
	}
	return l.period
}

func (l *loop) isDue() bool {
	due := l.shortestPeriod()
	if l.reading.weight == 0 {
		due = max(2*due, longestSilence)
	}
	return l.traffic.length >= due-tick/2
}

// change returns the logarithm of the factor by which a reading calls for the rate to change.
func (l *loop) change(reading float64) float64 {
	gain := l.gain
	if l.queue { // a period of too many calls adds more to a short wait than to a long one
		gain *= min(l.threshold/l.period.Seconds(), 1)
	}
	room := 1 - reading/l.threshold
	return gain*room + l.haste*l.streak*(1+4*max(room, 0))
}

func (l *loop) adjust(throughput, inForce float64) {
	reading := l.reading.value()
	reading += l.lead * (reading - l.smoothed.value())

	if reading > l.threshold {
		l.cut(reading, throughput, inForce)
	} else {
		l.raise(reading, inForce)
	}
}

func (l *loop) raise(reading, inForce float64) {
	periods, calm, clearance := 1.0, float64(silentPeriods), l.clearance()
	hasReading := l.reading.weight > 0
	if hasReading {
		// Good news that was long in coming makes up for the time.
		periods = max(l.traffic.length.Seconds()/l.shortestPeriod().Seconds(), 1)
		calm = periods
		l.isHopeful = l.isHopeful || l.queue && !l.wasOver && l.rate < l.origin*hopefulShare
		l.wasOver = false
		if l.streak >= calmPeriods { // a queue would have shown by now, so the calls that stay are streams
			clearance = max(clearance, 0)
		}
	}
	l.streak = max(l.streak, 0) + periods
	change := min(l.change(reading)*periods, highestRise*min(periods, 2))
	if l.isHopeful && hasReading {
		change = hopefulRise
	}
	l.rate = max(l.rate*math.Exp(change+clearance), lowestRate)

	// It has nothing to do if another loop is far stricter.
	if l.calm += calm; l.traffic.shed > 0 && l.rate < 100*inForce {
		l.calm = 0
	}
	if l.calm >= calmPeriods {
		l.release()
	}
}

func (l *loop) cut(reading, throughput, inForce float64) {
	l.streak, l.calm, l.wasOver = min(l.streak, 0)-1, 0, true
	if l.isHopeful { // in vain: the service can do less than it could
		l.isHopeful, l.origin = false, throughput
	}
	change := max(l.change(reading), deepestCut) + l.clearance()
	if l.rate < l.origin*futileShare {
		change /= 10
	}
	l.rate = min(l.rate, inForce)
	if l.traffic.shed == 0 { // it was not holding anything back, so start from what came
		l.rate = min(l.rate, float64(l.traffic.admitted+fewCalls)/l.traffic.length.Seconds())
	}
	least := min(l.origin*futileShare, probeRate)
	if !l.queue {
		// A reading stays high until a backlog is cleared. Cutting on would leave nothing
		// to do afterwards.
		least = min(l.rate, backlogShare*throughput*l.threshold/reading)
	}
	l.rate = max(l.rate*math.Exp(change), least, lowestRate)
}

// fewCalls is a number of calls that says little. Added to counts, it keeps chance from
// deciding their ratio.
const fewCalls = 3

// clearance returns the logarithm of the factor by which more calls have left a queue than have
// joined it. Following that holds the wait where it is, so that a change need only make up for
// how far it is off.
func (l *loop) clearance() float64 {
	if !l.queue {
		return 0
	}
	return math.Log(min(max(float64(l.traffic.completed+fewCalls)/float64(l.traffic.admitted+fewCalls), 0.5), 2))
}
