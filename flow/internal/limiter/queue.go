package limiter

import (
	"container/list"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A lane is a part of a queue. Lanes are served in order, and each by arrival.
// A level has two: the first is for calls that have had a turn already, and could
// not use it because of another rule.
type lane uint8

const laneCount = 6

func laneOf(level chain.Level, returning bool) lane {
	l := 2 * lane(chain.High-level)
	if !returning {
		l++
	}
	return l
}

// A queue is the calls that wait for one state. The meter knows nothing of them
// until their turn has come, so one that leaves has cost nothing, and those behind
// it move up.
type queue struct {
	lanes [laneCount]list.List // of *waiter
	len   int

	forecasts [laneCount]forecast
	credit    int // see forecast
}

func (q *queue) holdsAnyUpTo(l lane) bool {
	first := q.first()
	return first != nil && first.lane <= l
}

func (q *queue) first() *waiter {
	for i := range q.lanes {
		if e := q.lanes[i].Front(); e != nil {
			return e.Value.(*waiter)
		}
	}
	return nil
}

func (q *queue) last() *waiter {
	for i := laneCount - 1; i >= 0; i-- {
		if e := q.lanes[i].Back(); e != nil {
			return e.Value.(*waiter)
		}
	}
	return nil
}

// makeRoom reports whether w may join. A full concurrency queue
// drops its newest lowest waiter for a higher one.
func (d *desk) makeRoom(w *waiter) bool {
	if d.queue == nil || d.queue.len < d.policy.queue || w.hadTurn {
		return true
	}
	last := d.queue.last()
	if d.policy.limitsRate() || last.level >= w.level {
		return false
	}
	d.remove(last)
	last.signal()
	return true
}

func (d *desk) add(w *waiter) {
	if d.queue == nil {
		if d.queue = new(queue); d.queues == nil {
			d.queues = make(map[keyed.ID]*queue)
		}
		d.queues[d.id] = d.queue
	}
	q := d.queue
	w.id, w.element, w.due = d.id, q.lanes[w.lane].PushBack(w), chain.Unknown
	q.len++
	q.foresee(w.lane, d.requestOf(w))
}

// remove takes out a waiter that does not get its turn as it was forecast.
func (d *desk) remove(w *waiter) {
	d.disturb()
	d.queue.earn()
	d.unlink(w)
}

func (d *desk) unlink(w *waiter) {
	q := d.queue
	q.lanes[w.lane].Remove(w.element)
	w.element = nil
	if q.len--; q.len == 0 {
		delete(d.queues, d.id)
		d.queue = nil
	}
}

// serve grants their permits to the waiters whose turn has come, and tells the next
// one when to expect its own. It is that one's timer which keeps the queue moving.
//
// A waiter is served only under its own limit. If the desk has another, one of the two
// has yet to follow a reload, and the waiter is woken to see to itself.
func (d *desk) serve() {
	for d.queue != nil {
		w := d.queue.first()
		if w.limit != d.limit {
			w.signal()
			return
		}
		r := d.requestOf(w)
		switch turn := d.meter.turn(r); {
		case turn == chain.Never:
			d.remove(w)
		case turn > d.now:
			if turn != w.due {
				w.due = turn
				w.signal()
			}
			return
		default:
			if d.now > w.due {
				d.disturb()
			}
			if d.limit.pace != nil && d.now < w.due && w.due != chain.Unknown {
				r.since = d.now // it is early, and has no late timer to make up for
			}
			d.charged = d.now
			w.hold(d.meter.charge(r), d.now)
			d.unlink(w)
		}
		w.signal()
	}
}

func (d *desk) requestOf(w *waiter) request {
	r := d.request(w.permits, w.level)
	r.since = w.since
	return r
}

// A forecast is a meter as it will be when the waiters up to some lane have had
// their turns. It tells a new call at once whether waiting is of any use.
//
// Each waiter that joins is added in one step. Anything else, such as one that
// leaves, makes it stale. Working it out again takes a step for each waiter, so
// that is paid for with credit, which joining and leaving earn. Without credit the
// stale one is used: it decides who may wait, never who may start.
type forecast struct {
	meter meter // nil if there is none
	limit *limit
	last  time.Duration // the turn of the last waiter
	stale bool
}

const creditPerWaiter = 64

func (d *desk) forecast(upTo lane) *forecast {
	q := d.queue
	f := &q.forecasts[upTo]
	if f.limit == d.limit && (!f.stale || q.credit < q.len) {
		return f
	}
	q.credit = max(q.credit-q.len, 0)
	*f = forecast{meter: d.meter.clone(), limit: d.limit}
	for l := range upTo + 1 {
		for e := q.lanes[l].Front(); e != nil; e = e.Next() {
			f.book(d.requestOf(e.Value.(*waiter)))
		}
	}
	return f
}

func (f *forecast) turn(r request) time.Duration {
	r.now = max(r.now, f.last)
	return f.meter.turn(r)
}

func (f *forecast) book(r request) {
	if r.now = f.turn(r); r.now != chain.Never {
		f.meter.charge(r)
		f.last = r.now
	}
}

// foresee brings the forecasts up to date with a waiter that has joined a lane.
func (q *queue) foresee(l lane, r request) {
	q.earn()
	if f := &q.forecasts[l]; f.limit == r.limit {
		f.book(r)
	}
	for later := l + 1; later < laneCount; later++ {
		q.forecasts[later].stale = true
	}
}

func (q *queue) earn() { q.credit = min(q.credit+creditPerWaiter, creditPerWaiter*q.len) }

// disturb makes the forecasts stale, if any call is waiting.
func (d *desk) disturb() {
	if d.queue == nil {
		return
	}
	for i := range d.queue.forecasts {
		d.queue.forecasts[i].stale = true
	}
}
