package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/ring"
)

// logSlices bounds a sliding window's log. A limit up to this has a record for
// each use. Above it, the uses in one slice of the period share a record.
const logSlices = 100

// A slidingWindow admits at most its limit in any span of one period. A ticket is
// the time of the record that holds the permits.
type slidingWindow struct {
	newest record // has no permits if the log is empty
	under  *limit
	past   *past // nil until it is needed: most keys are used once
}

// A record holds permits that were used after the record before it, and no later
// than at. They are free one period after that: late, perhaps, but never early.
type record struct {
	at      time.Duration
	permits int64
}

type past struct {
	records ring.Queue[record]
	permits int64
	warmth  warmth
}

func (w *slidingWindow) adopt(l *limit, now time.Duration) {
	// A limit of 0 has no rate, and leaves the period as a fraction may have stretched it.
	if w.under == l || w.under != nil && l.permits == 0 {
		return
	}
	if old := w.under; old != nil {
		at := old.endedBy(now)
		w.expire(at)
		if old.warmUp != nil && w.past != nil {
			if w.past.warmth.use(&old.whole, at, 0); l.warmUp == nil {
				w.past.warmth = warmth{}
			}
		}
	}
	w.under = l
}

func (w *slidingWindow) turn(r request) time.Duration {
	capacity, warmUp := r.capacity, r.limit.warmUp
	if r.permits > capacity {
		return chain.Never
	}
	w.expire(r.now)
	// An empty window admits any weight that it can hold, however cold it is.
	at, used := r.now, w.total()
	for i := 0; used > 0; i++ {
		oldest := w.at(i)
		freed := oldest.at + r.limit.period
		if used+r.permits <= capacity {
			if warmUp == nil {
				return at
			}
			if warm := w.warmth().allows(warmUp, used+r.permits, capacity, at); warm < freed {
				return warm
			}
		}
		at, used = freed, used-oldest.permits
	}
	return at
}

func (w *slidingWindow) charge(r request) chain.Charge {
	w.expire(r.since)
	n := min(r.permits, mostPermits-w.total())
	// A newest record with no permits would make the log look empty.
	if n > 0 && w.newest.permits > 0 && !w.sharesNewest(r.now) {
		p := w.makePast()
		p.records.Push(w.newest)
		p.permits += w.newest.permits
		w.newest = record{}
	}
	if w.under.warmUp != nil {
		w.makePast().warmth.use(w.shareOf(r), r.now, r.permits)
	}
	return w.add(r.now, n)
}

func (w *slidingWindow) lend(r request) chain.Charge {
	n, slice := loanSize(r.limit.permits-w.total()), w.slice()
	if n == 0 || slice == 0 || w.newest.permits == 0 || !w.sharesNewest(r.now) {
		return chain.Charge{}
	}
	return w.add(min(r.now+rushSpan, r.now-r.now%slice+slice-1), n)
}

func (w *slidingWindow) refund(r request, part chain.Charge) {
	at := time.Duration(part.Ticket)
	if w.newest.permits == 0 || w.newest.at < at || r.now-at >= w.under.period {
		return
	}
	i := w.older()
	for i > 0 && w.at(i-1).at >= at {
		i--
	}
	held := w.at(i)
	n := min(part.Permits, held.permits)
	held.permits -= n
	switch {
	case i < w.older():
		if w.past.permits -= n; held.permits == 0 {
			w.past.records.Remove(i)
		}
	case held.permits == 0 && i > 0:
		w.newest = *w.past.records.Last()
		w.past.permits -= w.newest.permits
		w.past.records.Remove(i - 1)
	}
	if w.under.warmUp != nil {
		w.makePast().warmth.use(w.shareOf(r), r.now, -n)
	}
}

func (w *slidingWindow) read(r request) reading {
	w.expire(r.now)
	used, allowed := w.total(), r.capacity
	if warmUp := r.limit.warmUp; warmUp != nil {
		allowed = w.warmth().allowed(warmUp, allowed, r.now)
	}
	state := reading{used: float64(used), remaining: max(allowed-used, 0)}
	if used > 0 {
		state.reset = w.newest.at + w.under.period - r.now
	}
	return state
}

func (w *slidingWindow) idle(now time.Duration) bool {
	l := w.under
	return l == nil || (w.newest.permits == 0 || now-w.newest.at >= l.period) &&
		(l.warmUp == nil || now >= w.warmth().busyUntil && w.warmth().levelAt(l.warmUp, now) == 0)
}

func (w *slidingWindow) limit() *limit { return w.under }

func (w *slidingWindow) clone() meter {
	c := *w
	if p := w.past; p != nil {
		c.past = &past{p.records.Clone(), p.permits, p.warmth}
	}
	return &c
}

func (w *slidingWindow) forget() { *w = slidingWindow{} }

// slice returns the span within which uses share a record, or 0 for none. Debts
// can make the log of even a small limit long, and then it is sliced too.
func (w *slidingWindow) slice() time.Duration {
	if w.under.permits > logSlices || w.older() >= logSlices {
		return w.under.period / logSlices
	}
	return 0
}

// shareOf returns r's share of the limit that the window counts under, which is not r's
// own if that is 0.
func (w *slidingWindow) shareOf(r request) *share {
	if r.limit != w.under {
		return &w.under.whole
	}
	return r.share
}

func (w *slidingWindow) sharesNewest(now time.Duration) bool {
	slice := w.slice()
	return now <= w.newest.at || slice > 0 && w.newest.at >= now-now%slice
}

// add puts permits that are used by the time at in the newest record.
func (w *slidingWindow) add(at time.Duration, n int64) chain.Charge {
	if w.newest.permits > 0 {
		at = max(at, w.newest.at)
	}
	w.newest = record{at, w.newest.permits + n}
	return chain.Charge{Ticket: int64(at), Permits: n}
}

func (w *slidingWindow) expire(now time.Duration) {
	period := w.under.period
	for w.older() > 0 && now-w.past.records.At(0).at >= period {
		w.past.permits -= w.past.records.Pop().permits
	}
	if now-w.newest.at >= period {
		w.newest.permits = 0
	}
}

// at returns record i, counting from the oldest.
func (w *slidingWindow) at(i int) *record {
	if i == w.older() {
		return &w.newest
	}
	return w.past.records.At(i)
}

// older returns the number of records before the newest.
func (w *slidingWindow) older() int {
	if w.past == nil {
		return 0
	}
	return w.past.records.Len()
}

func (w *slidingWindow) total() int64 {
	if w.past == nil {
		return w.newest.permits
	}
	return w.newest.permits + w.past.permits
}

func (w *slidingWindow) warmth() warmth {
	if w.past == nil {
		return warmth{}
	}
	return w.past.warmth
}

func (w *slidingWindow) makePast() *past {
	if w.past == nil {
		w.past = new(past)
	}
	return w.past
}
