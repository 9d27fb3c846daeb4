package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A fixedWindow admits its limit in each period. A ticket is the last moment of the
// period that holds the permits.
//
// A call that waits collects the free permits of each period that it waits through,
// so it may be heavier than the limit.
type fixedWindow struct {
	end   time.Duration // of the current period
	total int64         // the permits used in it
	debt  int64         // permits that it had no room for, to be paid by later periods
	under *limit
}

func (w *fixedWindow) adopt(l *limit, now time.Duration) {
	// A limit of 0 has no rate, and leaves the period as a fraction may have stretched it.
	if w.under == l || w.under != nil && l.permits == 0 {
		return
	}
	if old := w.under; old != nil {
		at := old.endedBy(now)
		*w = w.asOf(at)
		if l.period != old.period {
			w.end = min(w.end, l.nextEdge(max(at, w.end-old.period)))
		}
	}
	w.under = l
}

// asOf returns the state in the period of a time, unless it is later already.
func (w fixedWindow) asOf(now time.Duration) fixedWindow {
	if l := w.under; now >= w.end {
		if w.debt > 0 {
			w.debt -= min(w.debt, w.yield(now, l.permits))
		}
		w.end, w.total = l.nextEdge(now), min(w.debt, l.permits)
		w.debt -= w.total
	}
	return w
}

// yield returns the permits of the whole periods between the current one and now.
func (w fixedWindow) yield(now time.Duration, permits int64) int64 {
	periods := int64((now - w.end) / w.under.period)
	return min(periods, mostPermits/max(permits, 1)) * permits
}

// free returns the permits of a capacity that the current period has left.
func (w fixedWindow) free(capacity int64) int64 { return max(capacity-w.total-w.debt, 0) }

// lostToDebt returns how many of a capacity's permits in later periods will go to the
// debt, which is paid from the reserve too.
func (w fixedWindow) lostToDebt(capacity int64) int64 {
	if w.debt == 0 {
		return 0
	}
	all := max(w.under.permits, 1)
	return w.debt/all*capacity + min(w.debt%all, capacity)
}

// after returns the start of the period in which so many more permits will have come.
func (w fixedWindow) after(permits, capacity int64) time.Duration {
	more, period := time.Duration((permits-1)/capacity), w.under.period
	return w.end + min(more, farthest/period)*period
}

func (w *fixedWindow) turn(r request) time.Duration {
	capacity := r.capacity
	if capacity == 0 {
		return chain.Never
	}
	then := w.asOf(r.since)
	lacking := min(r.permits, mostPermits) - then.free(capacity)
	if lacking <= 0 {
		return r.now
	}
	return max(then.after(then.lostToDebt(capacity)+lacking, capacity), r.now)
}

func (w *fixedWindow) charge(r request) chain.Charge {
	n := min(r.permits, mostPermits)
	if then, capacity := w.asOf(r.since), r.capacity; r.now >= then.end {
		if collected := then.free(capacity) + max(then.yield(r.now, capacity)-then.lostToDebt(capacity), 0); collected < n {
			n -= collected
		} else { // it could have started earlier, and must not crowd this period for nothing
			n = min(n, capacity)
		}
	}
	*w = w.asOf(r.now)
	fits := min(n, max(w.under.permits-w.total, 0))
	w.total, w.debt = w.total+fits, min(w.debt+n-fits, mostPermits)
	return chain.Charge{Ticket: int64(w.end - 1), Permits: n}
}

func (w *fixedWindow) lend(r request) chain.Charge {
	if r.now >= w.end {
		return chain.Charge{}
	}
	n := loanSize(w.free(r.limit.permits))
	w.total += n
	return chain.Charge{Ticket: int64(w.end - 1), Permits: n}
}

func (w *fixedWindow) refund(_ request, part chain.Charge) {
	if time.Duration(part.Ticket) == w.end-1 {
		owed := min(part.Permits, w.debt)
		w.debt, w.total = w.debt-owed, max(w.total-(part.Permits-owed), 0)
	}
}

func (w *fixedWindow) read(r request) reading {
	now := w.asOf(r.now)
	state := reading{used: float64(now.total + now.debt), remaining: now.free(r.capacity)}
	if state.used > 0 {
		state.reset = now.after(now.debt+max(w.under.permits, 1), max(w.under.permits, 1)) - r.now
	}
	return state
}

func (w *fixedWindow) idle(now time.Duration) bool {
	if w.debt == 0 {
		return w.total == 0 || now >= w.end
	}
	later := w.asOf(now)
	return later.total+later.debt == 0
}

func (w *fixedWindow) limit() *limit { return w.under }

func (w *fixedWindow) clone() meter { return new(*w) }

func (w *fixedWindow) forget() { *w = fixedWindow{} }

// canCollect reports whether a call could ever gather its permits in the time that
// it may wait: from a period that is just ending, and from those that follow.
func canCollect(r request, patience time.Duration) bool {
	capacity := r.capacity
	if r.permits <= capacity {
		return true
	}
	return capacity > 0 && patience > 0 && (r.permits-1)/capacity-1 <= int64((patience-1)/r.limit.period)
}

// nextEdge returns the end of the fixed period that a time is in.
func (l *limit) nextEdge(now time.Duration) time.Duration {
	return now + l.period - (l.origin+now)%l.period
}
