package limiter

import (
	"math/big"
	"time"

	"github.com/spillway-go/spillway/flow/internal/uint128"
	"github.com/spillway-go/spillway/rules"
)

const (
	// scaleBits bounds the ticks in a permit and in a nanosecond, which leaves
	// room to add up their products with any weight and time.
	scaleBits = 62
	// farthest is the latest time that a meter will name: 146 years on.
	farthest = 1 << 62
)

// A pace is the rate and burst of a bucket. Time is counted in ticks, chosen so
// that the interval is a whole number of them. Nothing is rounded, so a call
// exactly on a boundary is admitted.
type pace struct {
	perNano  uint64 // ticks in a nanosecond
	interval uint64 // ticks for a permit
	grace    uint64 // ticks; see keepsUp
	nextPays bool   // leaky: a call's own weight does not delay it

	burst uint128.Uint
	// gap is for a leaky bucket whose burst is too small to hold its reserve. Each
	// call leaves that much time free behind it, which only High calls may use.
	gap uint128.Uint

	plain terms // of the states that need nothing of their own
}

func (l *limit) setPace(rule *rules.Flow, written rules.Limit) {
	permits, _ := written.Burst()
	burst := decimal(permits)
	p := &pace{nextPays: rule.Algorithm == rules.LeakyBucket, plain: terms{limit: l}}
	p.interval, p.perNano = scale(interval(written))
	p.burst = p.cost(burst)
	if p.perNano < p.interval { // or else a nanosecond holds whole permits, which would add to the burst
		p.grace = p.perNano - 1
	}

	l.pace, l.permits, l.whole.allowance = p, int64(permits), p.burst
	if p.nextPays {
		l.permits++
		burst.Add(burst, big.NewRat(1, 1))
	}
	if rule.Reserve == 0 {
		return
	}
	reserve := reserved(rule.Reserve, burst)
	l.ordinary = &share{limit: l, capacity: max(l.permits-reserve, 0), allowance: p.burst.Sub(p.permits(reserve))}
	if p.nextPays && l.ordinary.capacity == 0 && rule.Reserve < 1 {
		gap := decimal(rule.Reserve)
		p.gap = p.cost(gap.Quo(gap, new(big.Rat).Sub(big.NewRat(1, 1), gap)))
		l.ordinary.capacity, l.whole.allowance = 1, p.burst.Add(p.gap)
	}
}

func (p *pace) ticks(t time.Duration) uint128.Uint { return uint128.Mul(uint64(t), p.perNano) }

func (p *pace) permits(n int64) uint128.Uint { return uint128.Mul(uint64(n), p.interval) }

// time returns the first nanosecond at or after a tick.
func (p *pace) time(ticks uint128.Uint) time.Duration {
	return time.Duration(ticks.CeilDiv(p.perNano, farthest))
}

// keepsUp reports whether a schedule has left no time unused by a clock's tick. No call can
// come sooner than the first nanosecond of its turn, so that one is on time. If it lost the
// fraction, the losses would add up and put a later boundary out of reach.
func (p *pace) keepsUp(schedule, clock uint128.Uint) bool {
	return !schedule.Add(uint128.From(p.grace)).Less(clock)
}

// cost returns the whole ticks in a number of permits.
func (p *pace) cost(permits *big.Rat) uint128.Uint {
	return uint128.FromBig(floorMul(permits, new(big.Int).SetUint64(p.interval)))
}

// convert returns the ticks at p for as many permits as some ticks at another pace.
func (p *pace) convert(ticks uint128.Uint, from *pace) uint128.Uint {
	return ticks.Scale(p.interval, from.interval, mostPermits)
}

// scale chooses a tick for an interval in nanoseconds, and returns the ticks in
// the interval and in a nanosecond. Only a rate with very many digits has no
// exact tick; its interval is rounded down in the 19th digit.
func scale(interval *big.Rat) (ticks, perNano uint64) {
	num, denom := interval.Num(), interval.Denom()
	if num.BitLen() > scaleBits {
		denom = floorMul(new(big.Rat).Inv(interval), big.NewInt(1<<scaleBits))
		num = floorMul(interval, denom)
	}
	return num.Uint64(), denom.Uint64()
}

func floorMul(x *big.Rat, y *big.Int) *big.Int {
	product := new(big.Int).Mul(x.Num(), y)
	return product.Quo(product, x.Denom())
}
