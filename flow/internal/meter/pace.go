package meter

import (
	"math/big"
	"time"

	"github.com/spillway-go/spillway/flow/internal/uint128"
	"github.com/spillway-go/spillway/internal/engine/store"
	"github.com/spillway-go/spillway/rules"
)

// A pace is the rate and the burst of a bucket.
//
// It counts time in ticks, whose length is chosen so that both a nanosecond and the interval between
// permits are whole numbers of ticks. At 3 permits a second, a nanosecond is 3 ticks and a permit is
// a billion. Nothing is rounded, so a call that comes exactly on its turn is admitted.
type pace struct {
	perNano   uint64 // the ticks in a nanosecond
	perPermit uint64 // the ticks in the interval between permits
	grace     uint64 // in ticks; see keepsUp
	isLeaky   bool   // a call's own weight does not delay it: the next call pays

	burst uint128.Uint // in ticks
	// gap is the reserve of a leaky bucket whose burst is too small to hold a reserve. Each ordinary
	// call then leaves this many ticks free, which only High calls may use.
	gap uint128.Uint

	plain terms // for the buckets that need no terms of their own
}

// setPace makes l a bucket, and sets the allowance of its shares.
func (l *Limit) setPace(rule *rules.Flow, written rules.Limit) {
	writtenBurst, _ := written.Burst()
	burst := decimal(writtenBurst)
	p := &pace{isLeaky: rule.Algorithm == rules.LeakyBucket, plain: terms{limit: l}}
	p.perPermit, p.perNano = chooseTick(intervalOf(written))
	p.burst = p.exactCost(burst)
	if p.perNano < p.perPermit { // otherwise the grace would hold whole permits, and add to the burst
		p.grace = p.perNano - 1
	}
	l.pace = p
	l.whole.allowance = p.burst
	if rule.Reserve == 0 {
		return
	}

	one := big.NewRat(1, 1)
	if p.isLeaky {
		burst.Add(burst, one) // as in capacityOf
	}
	reserve := reservedOf(rule.Reserve, burst)
	l.ordinary = &share{limit: l, capacity: max(l.capacity-reserve, 0), allowance: p.burst.Sub(p.cost(reserve))}
	if p.isLeaky && l.ordinary.capacity == 0 && rule.Reserve < 1 {
		// A reserve of 20% is a gap of 20/80 of a permit for each ordinary call.
		reserved := decimal(rule.Reserve)
		unreserved := new(big.Rat).Sub(one, reserved)
		p.gap = p.exactCost(new(big.Rat).Quo(reserved, unreserved))
		l.ordinary.capacity = 1
		l.whole.allowance = p.burst.Add(p.gap)
	}
}

// chooseTick returns the ticks in an interval of some nanoseconds, and the ticks in one nanosecond.
// Only a rate with very many digits has no exact tick. Its interval is rounded down in the 19th digit.
func chooseTick(interval *big.Rat) (perPermit, perNano uint64) {
	// This bound leaves room in 128 bits to add up the products with any weight and any time.
	const mostBits = 62
	num, denom := interval.Num(), interval.Denom()
	if num.BitLen() > mostBits {
		denom = floorMul(new(big.Rat).Inv(interval), big.NewInt(1<<mostBits))
		num = floorMul(interval, denom)
	}
	return num.Uint64(), denom.Uint64()
}

// ticks returns the ticks in a time.
func (p *pace) ticks(t time.Duration) uint128.Uint { return uint128.Mul(uint64(t), p.perNano) }

// time returns the first nanosecond at or after a tick.
func (p *pace) time(ticks uint128.Uint) time.Duration {
	return time.Duration(ticks.CeilDiv(p.perNano, farthest))
}

// cost returns the ticks in some permits.
func (p *pace) cost(permits int64) uint128.Uint { return uint128.Mul(uint64(permits), p.perPermit) }

// exactCost is cost for permits that may have a fraction. It rounds down to a whole tick.
func (p *pace) exactCost(permits *big.Rat) uint128.Uint {
	return uint128.FromBig(floorMul(permits, new(big.Int).SetUint64(p.perPermit)))
}

// convert returns the ticks at p that are worth as many permits as some ticks at another pace.
func (p *pace) convert(ticks uint128.Uint, from *pace) uint128.Uint {
	return ticks.Scale(p.perPermit, from.perPermit, mostPermits)
}

// keepsUp reports whether a schedule has kept up with the clock, so that no time has gone unused.
//
// A schedule that is behind by less than a nanosecond has kept up. At 3 permits a second, a turn
// falls at 333,333,333⅓ ns, and no call can use it before 333,333,334 ns. If the schedule lost such
// fractions, the third turn would come after the full second, and a call on the second would fail.
func (p *pace) keepsUp(schedule, clock uint128.Uint) bool {
	return !schedule.Add(uint128.From(p.grace)).Less(clock)
}

// forStore returns the pace in the terms of a store, whose clock counts microseconds. That allows
// longer ticks, which keep the numbers within what a float64 holds exactly.
func (p *pace) forStore() store.Limit {
	const nanosPerMicro = 1000
	divisor := new(big.Int).GCD(nil, nil, new(big.Int).SetUint64(p.perPermit), big.NewInt(nanosPerMicro))
	longer := float64(divisor.Int64())
	bucket := store.Limit{
		Algorithm: store.TokenBucket,
		Size:      p.burst.Float() / longer,
		Unit:      float64(p.perPermit) / longer,
		Rate:      float64(p.perNano) * (nanosPerMicro / longer),
	}
	if p.isLeaky {
		bucket.Algorithm = store.LeakyBucket
	}
	return bucket
}

// floorMul returns x × y, rounded down.
func floorMul(x *big.Rat, y *big.Int) *big.Int {
	product := new(big.Int).Mul(x.Num(), y)
	return product.Quo(product, x.Denom())
}
