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
type bucket struct {
	nextPays bool // leaky: a call's own weight does not delay it
	shut     bool // the limit is 0
	perNano  uint64
	interval uint64
	burst    uint128.Uint

	schedule uint128.Uint // when all that was confirmed has been paid for
	held     uint64       // permits taken and not yet confirmed
	excess   *excess
}

// An excess is the used permits that a lowered burst had no room for. Paying
// them off at a lowered rate could block every call for minutes, so they hold
// nothing back. They drain at their old rate, and count again if the burst is
// raised before that.
type excess struct {
	permits, perNano *big.Rat
	since            time.Duration
}

func (b *bucket) setLimit(now time.Duration, limit rules.Limit) {
	// A rate of 0 has no interval. What was used goes on draining at the old rate.
	if b.shut = limit.Permits() == 0; b.shut {
		return
	}
	permits, _ := limit.Burst()
	burst := decimal(permits)
	used := b.carry(now, burst)

	b.interval, b.perNano = scale(interval(limit))
	b.burst = b.cost(burst)
	b.schedule = b.ticks(now).Add(b.cost(used))
}

// carry returns the used permits to carry over to a new burst, and notes the excess.
func (b *bucket) carry(now time.Duration, burst *big.Rat) *big.Rat {
	ahead := b.schedule.Sub(b.ticks(now))
	if ahead == (uint128.Uint{}) && b.excess == nil {
		return new(big.Rat)
	}
	inPermits := func(ticks uint128.Uint) *big.Rat {
		return new(big.Rat).SetFrac(ticks.Big(), new(big.Int).SetUint64(b.interval))
	}
	// Only a leaky bucket's last call can reach beyond the burst. It pays in full.
	beyond := ahead.Sub(b.burst)
	within, perNano := inPermits(ahead.Sub(beyond)), inPermits(b.ticks(1))

	if e := b.excess; e != nil {
		left := new(big.Rat).Mul(e.perNano, big.NewRat(int64(now-e.since), 1))
		if left.Sub(e.permits, left).Sign() > 0 {
			within, perNano = within.Add(within, left), e.perNano
		}
	}
	b.excess = nil
	if within.Cmp(burst) > 0 {
		b.excess = &excess{permits: new(big.Rat).Sub(within, burst), perNano: perNano, since: now}
		within.Set(burst)
	}
	return within.Add(within, inPermits(beyond))
}

func (b *bucket) take(now time.Duration, n int64) (entry.Ticket, time.Duration) {
	cost := uint128.Mul(uint64(n), b.interval)
	if b.shut || !b.nextPays && b.burst.Less(cost) {
		return 0, refusal.Never
	}
	clock := b.ticks(now)
	turn := uint128.Max(b.schedule, clock).Add(uint128.Mul(b.held, b.interval))
	if !b.nextPays {
		turn = turn.Add(cost)
	}
	if turn = turn.Sub(b.burst); clock.Less(turn) {
		return 0, time.Duration(turn.CeilDiv(b.perNano, farthest))
	}
	b.held += uint64(n)
	return 0, admitted
}

func (b *bucket) confirm(now time.Duration, n int64) {
	b.held -= uint64(n)
	b.schedule = uint128.Max(b.schedule, b.ticks(now)).Add(uint128.Mul(uint64(n), b.interval))
}

func (b *bucket) giveBack(_ entry.Ticket, n int64) { b.held -= uint64(n) }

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
