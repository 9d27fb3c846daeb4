package flow

import (
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/rules"
)

// A fixedWindow admits limit permits in each period. A ticket is the end of the
// period that holds the permits.
type fixedWindow struct {
	limit  int64
	period time.Duration
	origin time.Duration // from the Unix epoch to time 0

	end   time.Duration // of the current period
	total int64         // the permits used in it
}

func (w *fixedWindow) setLimit(now time.Duration, limit rules.Limit) {
	w.limit, w.period = wholeWindow(limit, w.period)
	w.end = min(w.end, w.nextEdge(now)) // a fraction may have stretched it
}

func (w *fixedWindow) take(now time.Duration, n int64) (entry.Ticket, time.Duration) {
	if n > w.limit {
		return 0, refusal.Never
	}
	if now >= w.end {
		w.end, w.total = w.nextEdge(now), 0
	}
	if w.total+n > w.limit {
		return 0, w.end
	}
	w.total += n
	return entry.Ticket(w.end), admitted
}

func (w *fixedWindow) lend() (int64, time.Duration) {
	n := loanSize(w.total, w.limit-w.total)
	w.total += n
	return n, w.end
}

func (w *fixedWindow) giveBack(t entry.Ticket, n int64) {
	if time.Duration(t) == w.end {
		w.total -= n
	}
}

func (w *fixedWindow) used(now time.Duration) float64 {
	if now >= w.end {
		return 0
	}
	return float64(w.total)
}

func (w *fixedWindow) nextEdge(now time.Duration) time.Duration {
	return now + w.period - (w.origin+now)%w.period
}
