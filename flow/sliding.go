package flow

import (
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/ring"
	"github.com/spillway-go/spillway/rules"
)

// logSlices bounds a sliding window's log. A limit up to this has a record for
// each use. Above it, the uses in one slice of the period share a record.
const logSlices = 100

// A slidingWindow admits at most limit permits in any span of one period.
// A ticket is the time of the record that holds the permits.
type slidingWindow struct {
	limit  int64
	period time.Duration
	slice  time.Duration // 0 if the log is exact

	log      ring.Queue[record]
	total    int64         // the permits in the log
	sliceEnd time.Duration // the newest record takes the uses before this time
	expired  time.Duration // the records before this time have left the log
}

// A record holds permits that were used after the record before it, and no later
// than at. They are free one period after that: late, perhaps, but never early.
type record struct {
	at      time.Duration
	permits int64
}

func (w *slidingWindow) setLimit(now time.Duration, limit rules.Limit) {
	w.expire(now)
	w.limit, w.period = wholeWindow(limit, w.period)
	w.slice, w.sliceEnd = 0, 0
	if w.limit > logSlices {
		w.slice = w.period / logSlices
	}
}

func (w *slidingWindow) take(now time.Duration, n int64) (entry.Ticket, time.Duration) {
	if n > w.limit {
		return 0, refusal.Never
	}
	w.expire(now)
	if lacking := w.total + n - w.limit; lacking > 0 {
		return 0, w.whenFreed(lacking)
	}
	if w.log.Len() == 0 || now >= w.sliceEnd && now > w.log.Last().at {
		w.log.Push(record{})
		w.sliceEnd = now + w.slice
	}
	return entry.Ticket(w.charge(now, n)), admitted
}

func (w *slidingWindow) lend() (int64, time.Duration) {
	n := loanSize(w.log.Last().permits, w.limit-w.total)
	if n == 0 || w.slice == 0 || w.sliceEnd == 0 {
		return 0, 0
	}
	return n, w.charge(w.sliceEnd, n)
}

func (w *slidingWindow) giveBack(t entry.Ticket, n int64) {
	at := time.Duration(t)
	i := w.log.Len()
	for i > 0 && w.log.At(i-1).at >= at {
		i--
	}
	if at < w.expired || i == w.log.Len() {
		return
	}
	r := w.log.At(i)
	n = min(n, r.permits)
	r.permits -= n
	w.total -= n
	if r.permits == 0 {
		if i == w.log.Len()-1 {
			w.sliceEnd = 0
		}
		w.log.Remove(i)
	}
}

func (w *slidingWindow) used(now time.Duration) float64 {
	w.expire(now)
	return float64(w.total)
}

// charge adds permits that are used by the time at to the newest record, and
// returns that record's time.
func (w *slidingWindow) charge(at time.Duration, n int64) time.Duration {
	r := w.log.Last()
	r.at = max(r.at, at)
	r.permits += n
	w.total += n
	return r.at
}

func (w *slidingWindow) expire(now time.Duration) {
	for w.log.Len() > 0 && now-w.log.At(0).at >= w.period {
		r := w.log.Pop()
		w.total -= r.permits
		w.expired = r.at + 1
	}
}

// whenFreed returns when n of the permits in the log will have been freed.
func (w *slidingWindow) whenFreed(n int64) time.Duration {
	for i := 0; ; i++ {
		r := w.log.At(i)
		if n -= r.permits; n <= 0 {
			return r.at + w.period
		}
	}
}
