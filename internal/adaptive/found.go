package adaptive

// founders are the first calls to enter. They meet no queue even in an overload,
// whereas the first to end are just the quickest.
type founders struct {
	enlisted, returned, lost int
	early                    estimate // of the first calls to end
}

// Enlisting reports whether [Limit.Enlist] must be told of the next call.
func (l *Limit) Enlisting() bool { return l.phase == founding && l.enlisted < fewest }

// Enlist reports whether a call that is entering is a founder.
func (l *Limit) Enlist() bool {
	if !l.Enlisting() {
		return false
	}
	l.enlisted++
	return true
}

// Discharge makes way for another founder, in place of one that is not given to [Limit.Learn].
func (l *Limit) Discharge() { l.enlisted-- }

// found sets the first base, once the founders are back or seem to be streams.
func (l *Limit) found(c Call, latency float64) {
	w := &l.window
	switch {
	case !c.Founder:
	case !c.Failed:
		l.returned++
		l.base.blend(estimate{latency, latency * latency, 1}, 1/float64(l.returned))
	case l.returned > 0 && latency > l.base.mean:
		l.lost++ // one that took its place would meet a queue
	default:
		l.Discharge()
	}
	if w.timed == 1 {
		w.since = l.now - latency
	}
	if w.calls <= several {
		l.early = w.estimate()
	}
	if l.returned+l.lost < fewest {
		if w.calls < several || l.age() < max(20*l.early.mean, longest) {
			return
		}
		if l.returned < 2 {
			l.base = l.early
		}
	}
	l.usual = w.throughput(l.now)
	l.open()
}
