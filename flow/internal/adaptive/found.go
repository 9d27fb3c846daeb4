package adaptive

// founders are the first calls to enter. They meet no queue even in an overload,
// whereas the first to end are just the quickest.
type founders struct {
	enlisted int
	lost     float64  // those that timed out
	early    estimate // of the first calls to end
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

// found sets the first base, once the founders are back or seem to be streams. In a crowd that
// is not thinning, half of them will do: if calls share processors, the rest end ever later.
func (l *Limit) found(c Call, latency float64) {
	w := &l.window
	switch {
	case !c.Founder:
	case !c.Failed:
		l.base.add(latency)
	case l.base.calls > 0 && latency > l.base.mean:
		l.lost++ // one that took its place would meet a queue
	default:
		l.Discharge()
	}
	if w.timed == 1 {
		w.since, w.before = l.now-latency, l.inFlight
	}
	if w.calls <= several {
		l.early = w.estimate()
	}
	switch back := l.base.calls; {
	case back+l.lost >= fewest:
	case back >= fewest/2 && l.inFlight >= max(w.before-1, fewest):
		least := max(latency, l.base.mean) // that the rest will take
		l.base.blend(estimate{least, least * least, 0}, 1-back/fewest)
	case w.calls < several || l.age() < max(20*l.early.mean, longest):
		return
	case back < 2:
		l.base = l.early
	}
	l.usual = w.throughput(l.now)
	l.open()
}

// refound replaces a first base that was taken in haste, once calls have stopped piling up and
// some are quick. It may be far too low: of uneven work, the first half to end are the quickest.
func (l *Limit) refound() bool {
	w := &l.window
	if l.base.calls >= fewest || w.quick == 0 || w.calls == 0 || l.inFlight > w.before {
		return false
	}
	l.base = w.estimate()
	l.base.calls = fewest
	l.open()
	return true
}
