package flow

import (
	"math/big"
	"strconv"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

// admitted is the time that a meter gives for a call that need not wait.
const admitted = time.Duration(0)

// A meter is a rate algorithm. It is not safe for concurrent use, and the
// times that it is handed never go back.
type meter interface {
	// setLimit sets the limit, keeping the permits that are used.
	setLimit(now time.Duration, limit rules.Limit)

	// take takes n > 0 permits if they are free. Otherwise it changes nothing,
	// and returns when they will be, which may be refusal.Never.
	take(now time.Duration, n int64) (t entry.Ticket, admitAt time.Duration)

	// giveBack undoes a take of n permits.
	giveBack(t entry.Ticket, n int64)

	// used returns the permits that count against the limit.
	used(now time.Duration) float64
}

// A lender is a meter that can count permits ahead of their use. Buckets cannot:
// they would refill behind a loan, and then admit more than their burst.
type lender interface {
	// lend, straight after a successful take, takes a loan for use before the
	// returned time, which is also its ticket. The loan may be 0.
	lend() (n int64, until time.Duration)
}

// loanSize returns how many of the free permits to lend for a span of time that
// has seen some uses already. A loan pays only if many calls draw on it.
func loanSize(uses, free int64) int64 {
	const minUses, minLoan = 8, 1024
	if uses < minUses || free/2 < minLoan {
		return 0
	}
	return free / 2
}

// A holder is a meter whose take only sets permits aside, until they are either
// confirmed or given back. A bucket could not undo a take exactly: it cannot
// tell how much of it the refill has already made good.
type holder interface {
	confirm(now time.Duration, n int64)
}

func newMeter(algorithm rules.Algorithm, origin time.Time) meter {
	switch algorithm {
	case rules.FixedWindow:
		return &fixedWindow{origin: time.Duration(origin.UnixNano())}
	case rules.TokenBucket:
		return &bucket{}
	case rules.LeakyBucket:
		return &bucket{nextPays: true}
	default:
		return &slidingWindow{}
	}
}

// wholeWindow returns a limit as a whole number of permits: a fraction is
// rounded up, and the period stretched to keep the rate. A limit of 0 has no
// rate, and keeps the current period for what was used before.
func wholeWindow(limit rules.Limit, current time.Duration) (permits int64, period time.Duration) {
	if limit.Permits() == 0 {
		return 0, max(current, limit.Period())
	}
	permits = int64(limit.Permits())
	if float64(permits) == limit.Permits() {
		return permits, limit.Period()
	}
	permits++
	stretched := interval(limit)
	stretched.Mul(stretched, big.NewRat(permits, 1))
	return permits, time.Duration(ceilDiv(stretched.Num(), stretched.Denom()).Int64())
}

// interval returns the nanoseconds for each permit of a limit above 0.
func interval(limit rules.Limit) *big.Rat {
	period := big.NewRat(int64(limit.Period()), 1)
	return period.Quo(period, decimal(limit.Permits()))
}

// decimal returns the number that was written as x: 0.3 is three tenths, and
// not the float64 just below.
func decimal(x float64) *big.Rat {
	if whole := int64(x); float64(whole) == x {
		return big.NewRat(whole, 1)
	}
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'g', -1, 64))
	return r
}

func ceilDiv(x, y *big.Int) *big.Int {
	quotient, rest := new(big.Int).QuoRem(x, y, new(big.Int))
	return quotient.Add(quotient, big.NewInt(int64(rest.Sign())))
}
