package limiter

import (
	"time"

	"github.com/spillway-go/spillway/flow/internal/uint128"
	"github.com/spillway-go/spillway/internal/engine/chain"
)

// timerSlack is how late a waiter may wake and still count at its turn in a
// bucket. Timers are always a little late, and a pace that lost that time on
// every call could never exceed a thousand a second.
const timerSlack = 25 * time.Millisecond

// latestTick bounds a schedule, so that no debt can overflow it.
var latestTick = uint128.Mul(1<<63, 1<<62)

// A bucket is both the token bucket and the leaky bucket, as the generic cell
// rate algorithm: each permit moves a schedule on by one interval, and the
// schedule may be at most the burst ahead of the clock.
//
// A ticket is the time from which a charge's permits were scheduled.
type bucket struct {
	schedule uint128.Uint // when all that was used has been paid for
	terms    *terms
}

// terms say how a schedule is to be read. Most states share those of their pace,
// which keeps a key small.
type terms struct {
	limit  *limit
	excess excess

	spent      float64 // see warmUp
	turnedAway bool    // a call since the last charge, while warming up
}

// An excess is the used permits that a lowered burst had no room for. Paying
// them off at a lowered rate could block every call for minutes, so they hold
// nothing back. They drain at their old pace, and count again if the burst is
// raised before that.
type excess struct {
	pace     *pace
	schedule uint128.Uint
	later    int64 // the permits charged since, whose refunds are not its to take
}

func (e excess) left(now time.Duration) uint128.Uint {
	if e.pace == nil {
		return uint128.Uint{}
	}
	return e.schedule.Sub(e.pace.ticks(now))
}

func (b *bucket) adopt(l *limit, now time.Duration) {
	// A rate of 0 has no pace. What was used goes on draining at the old one.
	if l.pace != nil && (b.terms == nil || b.terms.limit != l) {
		b.carryOver(l, now)
	}
}

func (b *bucket) carryOver(l *limit, now time.Duration) {
	p, next := l.pace, terms{limit: l}
	if t := b.terms; t != nil {
		old, at := t.limit.pace, t.limit.endedBy(now)
		ahead := b.schedule.Sub(old.ticks(at)).Sub(old.gap)
		// What lies beyond the burst is a debt, or a leaky bucket's last call. It pays in full.
		beyond := ahead.Sub(old.burst)
		within, drains := p.convert(ahead.Sub(beyond), old), old
		if left := t.excess.left(at); !left.IsZero() {
			within, drains = within.Add(p.convert(left, t.excess.pace)), t.excess.pace
		}
		if over := within.Sub(p.burst); !over.IsZero() {
			within, next.excess = p.burst, excess{pace: drains, schedule: drains.ticks(at).Add(drains.convert(over, p))}
		}
		if t.limit.warmUp != nil && l.warmUp != nil {
			next.spent = b.spentAt(old.ticks(at)) / t.limit.warmUp.stock * l.warmUp.stock
		}
		switch clock, owed := p.ticks(at), within.Add(p.convert(beyond, old)); {
		case !owed.IsZero():
			b.schedule = clock.Add(owed).Add(p.gap)
		case p.perNano == old.perNano && p.keepsUp(b.schedule, clock):
			b.schedule = uint128.Min(b.schedule, clock)
		default:
			b.schedule = clock
		}
	}
	if b.terms = &p.plain; next.excess.pace != nil || l.warmUp != nil {
		b.terms = new(next)
	}
}

func (b *bucket) turn(r request) time.Duration {
	p, capacity := r.limit.pace, r.capacity
	if capacity == 0 || r.permits > capacity && !p.nextPays {
		return chain.Never
	}
	due := b.schedule
	if !p.nextPays {
		due = due.Add(p.permits(r.permits))
	}
	if due = due.Sub(r.allowance); p.ticks(r.now).Less(due) {
		if w := r.limit.warmUp; w != nil {
			b.terms.turnedAway = w.blocks
		}
		return p.time(due)
	}
	return r.now
}

func (b *bucket) charge(r request) chain.Charge {
	p := r.limit.pace
	if p == nil {
		return chain.Charge{}
	}
	at := max(r.since, r.now-timerSlack)
	clock, cost := p.ticks(at), p.permits(r.permits)
	if w := r.limit.warmUp; w != nil {
		spent := b.spentAt(clock)
		b.terms.spent, b.terms.turnedAway = spent+float64(r.permits), false
		cost = cost.Add(p.ticks(w.surcharge(spent, b.terms.spent)))
	}
	if e := &b.terms.excess; e.pace != nil {
		e.later = min(e.later+min(r.permits, mostPermits), mostPermits)
	}
	from := clock
	if p.keepsUp(b.schedule, clock) {
		from = b.schedule
		at = p.time(from)
	}
	if !p.gap.IsZero() {
		if from = from.Add(p.gap); r.share != r.limit.ordinary { // it uses the gap that is there
			from = uint128.Max(b.schedule, clock.Add(p.gap))
		}
	}
	b.schedule = uint128.Min(from.Add(cost), latestTick)
	return chain.Charge{Ticket: int64(at), Permits: r.permits}
}

// refund holds back what the refill may have made good already. Had the charge
// not been made, the bucket could have been full and let that time go to waste.
func (b *bucket) refund(r request, part chain.Charge) {
	if b.terms == nil {
		return
	}
	l := b.terms.limit
	p := l.pace
	cost := p.permits(part.Permits)
	if w := l.warmUp; w != nil {
		spent := max(b.terms.spent-float64(part.Permits), 0)
		cost = cost.Add(p.ticks(w.surcharge(spent, b.terms.spent)))
		b.terms.spent = spent
	}
	cost = cost.Sub(p.ticks(max(r.since-time.Duration(part.Ticket), 0)))
	if e := &b.terms.excess; e.later >= part.Permits && e.pace != nil {
		e.later -= part.Permits
	} else if e.pace != nil { // of the permits before it, the excess was used last
		owed := p.convert(e.left(r.now), e.pace)
		e.schedule, cost = e.schedule.Sub(e.pace.convert(cost, p)), cost.Sub(owed)
	}
	// A gap goes with the last of the permits before it.
	if left, clock := b.schedule.Sub(cost), p.ticks(r.now); clock.Add(p.gap).Less(left) || p.gap.IsZero() && p.keepsUp(left, clock) {
		b.schedule = left
	} else {
		b.schedule = uint128.Min(b.schedule, clock)
	}
}

func (b *bucket) read(r request) reading {
	if b.terms == nil {
		return reading{}
	}
	p := b.terms.limit.pace
	ahead := b.schedule.Sub(p.ticks(r.now))
	state := reading{used: ahead.Float() / float64(p.interval), reset: p.time(ahead)}
	if r.capacity > 0 && !r.allowance.Less(ahead) {
		free, _ := r.allowance.Sub(ahead).Div(p.interval, mostPermits)
		if p.nextPays {
			free++
		}
		state.remaining = min(int64(free), r.capacity)
	}
	return state
}

// spentAt returns how much of a warm-up's stock is spent at a tick.
func (b *bucket) spentAt(clock uint128.Uint) float64 {
	l := b.terms.limit
	return l.warmUp.after(b.terms.spent, clock.Sub(b.schedule).Float()/float64(l.pace.perNano), b.terms.turnedAway)
}

func (b *bucket) idle(now time.Duration) bool {
	t := b.terms
	if t == nil {
		return true
	}
	p := t.limit.pace
	clock := p.ticks(now)
	return (b.schedule == clock || !p.keepsUp(b.schedule, clock)) && t.excess.left(now).IsZero() && (t.spent == 0 || b.spentAt(clock) == 0)
}

func (b *bucket) limit() *limit {
	if b.terms == nil {
		return nil
	}
	return b.terms.limit
}

func (b *bucket) clone() meter {
	c := *b
	if c.terms != nil && c.terms != &c.terms.limit.pace.plain {
		c.terms = new(*c.terms)
	}
	return &c
}

func (b *bucket) forget() { *b = bucket{} }
