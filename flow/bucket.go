package flow

import (
	"math/big"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/uint128"
	"github.com/spillway-go/spillway/rules"
)

const (
	// scaleBits bounds the ticks in a permit and in a nanosecond, which leaves
	// room to add up their products with any weight and time.
	scaleBits = 62
	// farthest is the latest time that a bucket will name: 146 years on.
	farthest = 1 << 62
)

// A bucket is both the token bucket and the leaky bucket, as the generic cell
// rate algorithm: each permit moves a schedule on by one interval, and the
// schedule may be at most the burst ahead of the clock.
//
// Time is counted in ticks, chosen so that the interval is a whole number of
// them. Nothing is rounded, so a call exactly on a boundary is admitted.
//
// A ticket is the count of permits taken, up to and including its own.
type bucket struct {
	nextPays bool // leaky: a call's own weight does not delay it
	shut     bool // the limit is 0
	perNano  uint64
	interval uint64
	burst    uint128.Uint

	schedule uint128.Uint  // when all that was taken has been paid for
	taken    uint64        // permits ever taken; it may wrap
	lastTake time.Duration // the time of the newest of them
}

func (b *bucket) setLimit(now time.Duration, limit rules.Limit) {
	// A rate of 0 has no interval. What was used goes on draining at the old rate.
	if b.shut = limit.Permits() == 0; b.shut {
		return
	}
	ahead, oldInterval := b.schedule.Sub(b.ticks(now)), b.interval
	b.interval, b.perNano = scale(interval(limit))

	burst, _ := limit.Burst()
	b.burst = b.cost(decimal(burst))
	b.schedule = b.ticks(now)
	if ahead != (uint128.Uint{}) {
		used := new(big.Rat).SetFrac(ahead.Big(), new(big.Int).SetUint64(oldInterval))
		b.schedule = b.schedule.Add(b.cost(used))
	}
}

func (b *bucket) take(now time.Duration, n int64) (entry.Ticket, time.Duration) {
	cost := uint128.Mul(uint64(n), b.interval)
	if b.shut || !b.nextPays && b.burst.Less(cost) {
		return 0, refusal.Never
	}
	clock := b.ticks(now)
	start := uint128.Max(b.schedule, clock)
	end := start.Add(cost)

	turn := end
	if b.nextPays {
		turn = start
	}
	if turn = turn.Sub(b.burst); clock.Less(turn) {
		return 0, time.Duration(turn.CeilDiv(b.perNano, farthest))
	}
	b.schedule, b.lastTake = end, now
	b.taken += uint64(n)
	return entry.Ticket(b.taken), admitted
}

// giveBack moves the schedule back. If later calls were admitted while the
// bucket was nearly full, part of the grant has come back through the refill
// already, and returning that again would exceed the burst. What is certainly
// left is the greater of two bounds.
func (b *bucket) giveBack(g grant) {
	cost := uint128.Mul(uint64(g.permits), b.interval)
	notRefilled := cost.Sub(b.ticks(b.lastTake - g.asked))
	takenSince := uint128.Mul(b.taken-uint64(g.ticket), b.interval)
	notReached := b.schedule.Sub(takenSince).Sub(b.ticks(b.lastTake))
	b.schedule = b.schedule.Sub(uint128.Min(cost, uint128.Max(notRefilled, notReached)))
}

func (b *bucket) used(now time.Duration) float64 {
	return b.schedule.Sub(b.ticks(now)).Float() / float64(max(b.interval, 1))
}

func (b *bucket) ticks(t time.Duration) uint128.Uint { return uint128.Mul(uint64(t), b.perNano) }

// cost returns the whole ticks in a number of permits.
func (b *bucket) cost(permits *big.Rat) uint128.Uint {
	return uint128.FromBig(floorMul(permits, new(big.Int).SetUint64(b.interval)))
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
