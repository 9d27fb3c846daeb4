package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// mostPermits bounds every sum of permits, so that adding two cannot overflow.
const mostPermits = 1 << 61

// A meter is the state of one algorithm for one key. Its zero value has counted
// nothing. It is not safe for concurrent use, and the times that it is handed
// never go back.
type meter interface {
	// adopt carries what was counted over to l, if that is a new limit. It comes
	// before the other methods, which count under the limit last adopted.
	adopt(l *limit, now time.Duration)

	// turn returns the earliest time, from r.now on, at which r would be admitted.
	// That may be chain.Never or chain.Unknown.
	turn(r request) time.Duration

	// charge counts r, whether or not it is admitted.
	charge(r request) chain.Charge

	// refund undoes all or part of a charge. No other was made after r.since.
	refund(r request, part chain.Charge)

	// read returns the state as a call like r sees it.
	read(r request) reading

	// idle reports whether the state is as good as new.
	idle(now time.Duration) bool

	// limit returns the limit last adopted, if the meter needs to remember it.
	limit() *limit

	// clone returns a copy that shares nothing which either may change.
	clone() meter

	// forget makes the state new.
	forget()
}

// A request is a call's claim on a meter. It is small enough to stay in registers.
type request struct {
	*share
	now     time.Duration
	since   time.Duration // when it began to wait, or else now
	permits int64
}

// A reading is the state of a meter.
type reading struct {
	used      float64
	remaining int64
	reset     time.Duration
}

// A lender is a meter that can count permits ahead of their use. Buckets cannot:
// they would refill behind a loan, and then admit more than their burst.
type lender interface {
	// lend takes a loan, which may be of 0 permits. Its ticket is the last time at
	// which it may be used.
	lend(r request) chain.Charge
}

// loanSize returns how many of the free permits to lend. A loan pays only if many
// calls can draw on it.
func loanSize(free int64) int64 {
	const minLoan = 1024
	if free/2 < minLoan {
		return 0
	}
	return free / 2
}
