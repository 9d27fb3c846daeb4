package adaptive

import "math"

// A tally sums up the calls that have ended since some moment.
type tally struct {
	since  float64
	before float64 // the permits that were in flight then

	// These are of the calls that succeeded. Unlike the first two, the rest
	// count each call as often as it has permits, or stands for others.
	calls, weights, permits, latency, squares float64

	quickest float64 // the least latency

	timed  float64 // calls that say something about latency
	quick  float64 // those that show no sign of a queue
	late   float64 // those that failed and were not quick
	failed float64
}

func (t *tally) add(c Call, latency float64, quick bool) {
	if t.timed == 0 || latency < t.quickest {
		t.quickest = latency
	}
	t.timed++
	if quick {
		t.quick++
	}
	if c.Failed {
		t.failed++
		if !quick {
			t.late++
		}
		return
	}
	permits := c.permits()
	t.calls++
	t.weights += float64(c.Permits)
	t.permits += permits
	t.latency += permits * latency
	t.squares += permits * latency * latency
}

// extend adds the calls of a tally that begins where t ends.
func (t *tally) extend(u *tally) {
	if t.timed == 0 {
		*t = *u
		return
	}
	t.quickest = u.quickest // the latest is what tells of a queue
	t.calls += u.calls
	t.weights += u.weights
	t.permits += u.permits
	t.latency += u.latency
	t.squares += u.squares
	t.timed += u.timed
	t.quick += u.quick
	t.late += u.late
	t.failed += u.failed
}

// throughput returns the permits that have succeeded in a second.
func (t *tally) throughput(now float64) float64 { return t.permits / max(now-t.since, nanosecond) }

// typical returns the mean latency with each call counted for as long as it took, on which
// brief calls have little effect however many they are.
func (t *tally) typical() float64 { return t.squares / max(t.latency, nanosecond) }

func (t *tally) estimate() estimate {
	if t.calls == 0 {
		return estimate{}
	}
	return estimate{t.latency / t.permits, t.squares / t.permits, t.calls}
}

// An estimate is the first two moments of a latency, and the calls that it rests on.
type estimate struct{ mean, square, calls float64 }

// spread returns the variance over the squared mean: 0 if all calls take equally long,
// 1 if their times are exponential, and more if a few take far longer than the rest. It is
// bounded, because much is scaled by it and one freak call can make it anything.
func (e estimate) spread() float64 {
	const widest = 8
	if e.mean == 0 {
		return 0
	}
	return min(max(e.square/(e.mean*e.mean)-1, 0), widest)
}

// noise returns the standard error of the mean, as a share of it.
func (e estimate) noise() float64 { return math.Sqrt(e.spread() / max(e.calls, 1)) }

// add takes in one more call, which counts as much as each of the others.
func (e *estimate) add(latency float64) {
	e.blend(estimate{latency, latency * latency, 1}, 1/(e.calls+1))
}

// blend moves e some share of the way to f.
func (e *estimate) blend(f estimate, share float64) {
	e.mean += share * (f.mean - e.mean)
	e.square += share * (f.square - e.square)
	e.calls += f.calls
}
