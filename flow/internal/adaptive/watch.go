package adaptive

import "math"

const (
	// chanceQueue is a queue that a busy but healthy service seldom has, and standing is how
	// many slow calls in a row it seldom has. Both grow with the spread of its latency.
	chanceQueue, standing = 16, 300
	// slowdown is how much slower a service may become without being suspected.
	slowdown = 3.5
	// memory is the time over which the base follows a healthy service.
	memory = 300
)

// watch is what is known of the service while nothing is limited.
type watch struct {
	usual    float64 // the throughput when all was well
	emptyAt  float64 // when there was last too little in flight for a queue
	crowd    float64 // the most permits in flight since then, unless they were an overload
	grewAt   float64 // when the crowd last grew
	streak   tally   // the latest windows, if too few of their calls were quick; and the first probe
	filling  float64 // if calls piled up in the streak before this one, its least latency
	usualFor float64 // the time that usual rests on
	calm     float64 // the time for which all has been well
	excused  float64 // permits in flight that have turned out to be a passing crowd
	lastBase float64 // the base before it was raised without a probe, or 0
}

// open lifts the limit.
func (l *Limit) open() {
	l.phase, l.streak, l.filling, l.climb, l.grewAt = watching, tally{}, 0, climb{}, l.now
	l.newWindow()
}

// drain notes that too little is in flight for there to be a queue. So the last crowd was a
// passing one, and twice as many may be too.
func (l *Limit) drain() {
	l.emptyAt = l.now
	if l.crowd > 0 {
		l.excused, l.crowd, l.streak = max(l.excused, 2*l.crowd), 0, tally{}
	}
}

// arrive notes that the crowd has grown. If it had not for a while, the calls that have ended
// since were the slowest of an earlier burst, and show no queue.
func (l *Limit) arrive() {
	if l.now-l.grewAt > patience+l.base.mean {
		l.streak = tally{}
		l.newWindow()
	}
	l.grewAt = l.now
}

// known reports whether the service has been seen in good health.
func (l *Limit) known() bool { return l.calm > 5*l.base.mean }

// look judges the window, if it is long enough.
func (l *Limit) look() {
	w := &l.window
	if w.timed < fewest || l.age() < max(glance, l.base.mean/2) || l.refound() {
		return
	}
	if w.quick >= w.timed/4 || l.emptyAt >= w.since {
		l.streak, l.filling = tally{}, 0
		l.findFooting()
		l.follow()
		l.newWindow()
		return
	}
	l.streak.extend(w)
	l.newWindow()
	l.judgeStreak()
}

// follow moves what is normal towards a window that has no queue, unless one is forming.
func (l *Limit) follow() {
	w := &l.window
	if w.calls == 0 {
		return
	}
	l.excused *= math.Exp(-l.age() / memory)
	growth := l.inFlight - w.before
	if growth < w.permits/4+fewest {
		l.usualFor = min(l.usualFor, max(standing*w.permits/w.calls/l.usual, 1)) + l.age()
		l.usual += (w.permits - l.usual*l.age()) / l.usualFor
	}
	if growth > w.permits/4 || w.quick < w.timed/2 && l.emptyAt < w.since {
		return
	}
	l.calm += l.age()
	if l.known() {
		l.reckonParked()
	}
	e := w.estimate()
	e.calls = min(e.calls, several)              // the calls of one window share their luck
	trust := min(slowdown*l.base.mean/e.mean, 1) // it may be the end of a backlog
	if w.quick == 0 && w.before < w.permits/2 {  // there was none, so the base is out of date
		l.base.calls, trust = fewest, 1
	}
	share := max(e.calls/(l.base.calls+e.calls), min(l.age()/memory, e.calls/standing))
	l.base.blend(e, share*trust*trust)
}

// crowded reports whether calls are piling up, beyond what chance or a slowdown explains.
func (l *Limit) crowded() bool {
	s := &l.streak
	if s.timed == 0 { // a slow service cannot wait for a whole window
		s = &l.window
		if s.quick > 0 || s.timed < fewest/2 {
			return false
		}
	}
	span := l.now - max(s.since, l.emptyAt)
	if span < patience {
		return false
	}
	throughput := s.permits / span
	if throughput < l.usual/2 && span < quickFactor*s.estimate().mean {
		return false // when calls become slower, few end for a while
	}

	// A quick service is allowed a longer queue: as much as it works off in a second.
	weight, rate := max(s.weights/max(s.calls, 1), 1), max(l.usual, throughput)
	chance := (weight*chanceQueue + min(rate, 3*weight*chanceQueue)) * (1 + l.base.spread())
	busy := rate * l.base.mean
	crowd := max(busy+chance, slowdown*busy+sure*math.Sqrt(slowdown*busy*weight*(1+l.base.spread())))
	if growing := l.inFlight-s.before > s.permits/3; !growing && l.known() {
		crowd *= 2
	}
	return l.inFlight > min(l.parked+min(max(crowd, l.excused), 2*crowd), 0.9*l.most)
}

// judgeStreak deals with latency that stays high while calls do not pile up. Either the
// service is slower, or its queue is bounded by time-outs or by the number of clients.
func (l *Limit) judgeStreak() {
	s, e := &l.streak, l.streak.estimate()
	calls, span := standing*(1+l.base.spread()), 4*max(patience, e.mean)
	queue := (l.inFlight - l.parked) * (1 - l.base.mean/max(e.mean, s.quickest))
	if !l.known() && queue >= 0.75*chanceQueue { // it may have been overloaded from the start
		calls, span = calls/6, span/4
	}
	if s.timed < calls || l.now-s.since < span {
		return
	}
	// A queue that hardly a call has joined, or that has shrunk, is being worked off.
	unfed := s.before-l.inFlight > 0.9*(s.permits+s.failed)
	if crowd := l.inFlight - l.parked; unfed || crowd < 0.8*l.crowd-sure*math.Sqrt(crowd) {
		l.crowd, l.streak = crowd, tally{}
		return
	}
	if l.lastBase == 0 {
		l.lastBase = l.base.mean
	}
	busy, sound := s.latency/(l.now-s.since), l.known() && s.failed < s.calls/10
	if before := l.filling; sound && l.inFlight-s.before > busy/5+sure*math.Sqrt(busy) {
		// Calls pile up for a while when they become slower, but the quickest do not go on slowing.
		l.filling = s.quickest
		if before > 0 && s.quickest > (1+2*notable)*before {
			l.suspect()
		}
		l.streak = tally{}
		return
	}

	// Clients who get as much done as ever are not being held up by a queue. That is taken
	// on trust only so far, or a queue could grow step by step.
	arrivals := (s.permits + l.inFlight - s.before) / (l.now - s.since)
	switch served := sound && math.Abs(arrivals/l.usual-1) < 0.25; {
	case served && (busy < fewest || e.mean < 2*slowdown*l.lastBase):
		l.base, l.streak = estimate{e.mean, e.square, several}, tally{}
	case served:
		l.base = estimate{e.mean / 2, e.square / 4, fewest} // so that the probe costs little
		l.suspect()
	default:
		l.suspect()
	}
}

// suspect begins to limit.
func (l *Limit) suspect() {
	s := &l.streak
	s.extend(&l.window)
	s.since = max(s.since, l.emptyAt)
	l.control = control{suspected: s.estimate().mean, lastFull: l.now}
	l.gauge()
	l.base.calls, l.lastBase = min(l.base.calls/4, fewest), 0 // it may include some queueing
	l.probe(probeShare)
}
