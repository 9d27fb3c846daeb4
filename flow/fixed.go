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

func (w *fixedWindow) setLimit(_ time.Duration, limit rules.Limit) {
	w.limit, w.period = wholeWindow(limit)
}

func (w *fixedWindow) take(now time.Duration, n int64) (entry.Ticket, time.Duration) {
	if n > w.limit {
		return 0, refusal.Never
	}
	if now >= w.end {
		w.end, w.total = now+w.period-(w.origin+now)%w.period, 0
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

func (w *fixedWindow) giveBack(g grant) {
	if time.Duration(g.ticket) == w.end {
		w.total -= g.permits
	}
}

func (w *fixedWindow) used(now time.Duration) float64 {
	if now >= w.end {
		return 0
	}
	return float64(w.total)
}
