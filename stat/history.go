package stat

import (
	"time"
)

const (
	stepBuckets = bucketCount / 2
	stepWidth   = stepBuckets * bucketWidth
	stepCount   = int64(5 * time.Minute / stepWidth)
	// The newest two steps are still in the buckets.
	archivedSteps = stepCount - 2
)

// An archived is the counts of a step that has left the buckets.
type archived struct{ passed, blocked, failed rounded }

// History returns the window's calls in the steps of the last five minutes, oldest first. Origin
// is the moment from which times count, and there are no steps before it.
func (w *window) History(origin time.Time, now time.Duration) []Step {
	now = max(now, time.Duration(w.newest())*bucketWidth)
	current := int64(now / stepWidth)
	first := max(current-stepCount+1, 0)
	steps := make([]Step, current-first+1)
	for i := range steps {
		start := time.Duration(first+int64(i)) * stepWidth
		steps[i] = Step{Start: origin.Add(start), Length: min(now-start, stepWidth)}
	}
	w.AddHistory(origin, steps)
	return steps
}

// AddHistory adds the window's calls to the history of another with the same origin.
func (w *window) AddHistory(origin time.Time, steps []Step) {
	first := int64(steps[0].Start.Sub(origin) / stepWidth)
	w.mu.Lock()
	defer w.mu.Unlock()

	newest, totals := w.newest()/stepBuckets, markOf(w.totals())
	// A call made since the steps were laid out may have pushed the first out of the archive.
	for step := max(first, newest-stepCount+1); step <= newest && step-first < int64(len(steps)); step++ {
		s := &steps[step-first]
		if step < newest-1 {
			a := w.archive[step%archivedSteps]
			add(s, a.passed.count(), a.blocked.count(), a.failed.count())
		} else {
			m := w.during(step, totals)
			add(s, int64(m.passed), int64(m.blocked), int64(m.failed))
		}
	}
}

func add(s *Step, passed, blocked, failed int64) {
	s.Passed, s.Blocked, s.Failed = s.Passed+passed, s.Blocked+blocked, s.Failed+failed
}

// startStep puts away what the buckets and the bins hold of the steps before current.
func (w *window) startStep(current int64, totals mark) {
	newest := w.newest() / stepBuckets
	for step := max(newest-1, current-stepCount+1, 0); step < current-1; step++ {
		m := w.during(step, totals)
		w.archive[step%archivedSteps] = archived{round(m.passed), round(m.blocked), round(m.failed)}
	}

	var d distribution
	for bin := range w.bins {
		// Most bins are empty, and a load costs a fraction of a swap.
		if w.bins[bin].Load() != 0 {
			d[bin] = w.bins[bin].Swap(0)
		}
	}
	d.addTo(&w.earlier)
	clear(w.lastBins[:])
	if current == newest+1 {
		for bin, n := range d {
			w.lastBins[bin] = round(n)
		}
	}
}

// during returns the counts of a step that is not in the archive.
func (w *window) during(step int64, totals mark) mark {
	at := func(bucket int64) mark {
		if bucket > w.newest() {
			return totals
		}
		return w.buckets[bucket%bucketCount]
	}
	return at((step + 1) * stepBuckets).minus(at(step * stepBuckets))
}
