package limiter

import (
	"math/big"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/flow/internal/uint128"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/rules"
)

// A limit is a rule's limit or one of its overrides, in the terms of its meter.
type limit struct {
	permits int64         // the most that can be in use at once
	period  time.Duration // of a window
	origin  time.Duration // of a fixed window: from the Unix epoch to time 0
	pace    *pace         // of a bucket, unless the limit is 0
	warmUp  *warmUp
	auto    *autoLimit

	whole    share
	ordinary *share // for calls that may not use the reserve; whole if there is none

	group   uint64        // of the keys that it is for
	retired *atomic.Int64 // when its policy was replaced, plus 1; 0 until then
}

// A share is the part of a limit that a call may use.
type share struct {
	limit     *limit
	capacity  int64        // how many permits it may see in use, with its own
	level     chain.Level  // of the calls that it is for, under an auto limit
	allowance uint128.Uint // of a bucket: how far the schedule may be ahead of the clock
}

func newLimit(rule *rules.Flow, written rules.Limit, origin time.Time) *limit {
	l := &limit{origin: time.Duration(origin.UnixNano())}
	l.whole.limit, l.ordinary = l, &l.whole
	switch _, hasBurst := written.Burst(); {
	case written.Permits() == 0:
		l.period = written.Period()
		return l
	case written.Grade() == rules.GradeConcurrency:
		l.permits = int64(written.Permits())
	case hasBurst:
		l.setPace(rule, written)
	default:
		l.permits, l.period = wholeWindow(written)
	}
	l.whole.capacity = l.permits
	if rule.Reserve > 0 && l.pace == nil {
		l.ordinary = &share{limit: l, capacity: l.permits - reserved(rule.Reserve, big.NewRat(l.permits, 1))}
	}
	if rule.WarmUp > 0 {
		l.warmUp = newWarmUp(rule, written)
	}
	if least, _, isAuto := written.Auto(); isAuto {
		l.setAuto(int64(least), rule.Reserve)
	}
	return l
}

func (l *limit) shareOf(level chain.Level) *share {
	switch {
	case level == chain.High:
		return &l.whole
	case level == chain.Low && l.auto != nil:
		return &l.auto.low
	}
	return l.ordinary
}

// endedBy returns when the limit stopped being in force, or now if it has not.
func (l *limit) endedBy(now time.Duration) time.Duration {
	if retired := l.retired.Load(); retired != 0 {
		return min(time.Duration(retired-1), now)
	}
	return now
}

// wholeWindow returns a limit above 0 as a whole number of permits: a fraction is
// rounded up, and the period stretched to keep the rate.
func wholeWindow(written rules.Limit) (permits int64, period time.Duration) {
	permits = int64(written.Permits())
	if float64(permits) == written.Permits() {
		return permits, written.Period()
	}
	permits++
	stretched := interval(written)
	return permits, time.Duration(ceil(stretched.Mul(stretched, big.NewRat(permits, 1))))
}

// reserved returns a share of some permits, rounded up.
func reserved(share float64, permits *big.Rat) int64 {
	return ceil(new(big.Rat).Mul(decimal(share), permits))
}

// interval returns the nanoseconds for each permit of a limit above 0.
func interval(written rules.Limit) *big.Rat {
	period := big.NewRat(int64(written.Period()), 1)
	return period.Quo(period, decimal(written.Permits()))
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

func ceil(x *big.Rat) int64 {
	quotient, rest := new(big.Int).QuoRem(x.Num(), x.Denom(), new(big.Int))
	return quotient.Int64() + int64(rest.Sign())
}
