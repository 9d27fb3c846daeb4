package flow

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/stripe"
	"github.com/spillway-go/spillway/rules"
)

// Rate is the slot that limits the permits used in a period. It is safe for
// concurrent use.
//
// A meter under a lock makes every decision. Two shortcuts repeat what it has
// decided without the lock: that nothing is free before some time, and, far
// below a large limit, that permits lent to the stripes may be used. Loans are
// recalled before the meter is asked again, so they never cause a refusal.
type Rate struct {
	fullUntil atomic.Int64 // no permit is free before this time
	lentUntil atomic.Int64 // the permits in lent may be used before this time
	lent      stripe.Counter
	meter     meter
	lender    lender            // the meter, if it is one
	holder    holder            // likewise
	onAdmit   func(*entry.Call) // confirm, bound once
	issuer    refusal.Issuer

	// These come last, which keeps them off the cache line that every call reads.
	mu     sync.Mutex    // held to use the meter
	latest time.Duration // the meter's clock: calls may reach the lock out of order
}

// NewRate returns the slot for a valid rate rule with its defaults filled in.
// The times of calls count from origin, which places fixed windows.
func NewRate(resource string, rule rules.Flow, origin time.Time) *Rate {
	r := &Rate{meter: newMeter(rule.Algorithm, origin)}
	r.lender, _ = r.meter.(lender)
	if h, ok := r.meter.(holder); ok {
		r.holder, r.onAdmit = h, r.confirm
	}
	r.Update(resource, rule, 0)
	return r
}

// Update applies, from the time now, a new version of the rule that has the same
// algorithm and period. Used permits stay used.
func (r *Rate) Update(resource string, rule rules.Flow, now time.Duration) {
	r.issuer.Label(resource, rule.Name)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.setLimit(r.catchUp(now), rule.Limit)
	r.fullUntil.Store(0)
}

// Enter takes the call's permits, or blocks it.
func (r *Rate) Enter(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	now, n := c.Start(), int64(c.Weight())
	if n == 0 {
		return 0, nil
	}
	if until := r.lentUntil.Load(); int64(now) < until {
		if taken, enough := r.lent.Take(c.Lane(), n); taken {
			return entry.Ticket(until), nil
		} else if enough { // another processor got there first
			r.lent.Spread()
		}
	}
	admitAt := time.Duration(r.fullUntil.Load())
	if n > 1 || admitAt <= now {
		var ticket entry.Ticket
		if ticket, admitAt = r.take(c); admitAt == admitted {
			return ticket, nil
		}
	}
	return 0, r.issuer.Refuse(c, entry.ReasonRate, admitAt)
}

// Exit gives the permits back if a later slot blocked the call.
func (r *Rate) Exit(c *entry.Call, t entry.Ticket, o entry.Outcome) {
	if o == entry.Blocked && c.Weight() > 0 {
		r.giveBack(t, int64(c.Weight()))
	}
}

// Used returns the number of permits that count against the limit at now.
func (r *Rate) Used(now time.Duration) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.meter.used(r.catchUp(now))
}

// Blocked returns the number of calls that the rule has blocked.
func (r *Rate) Blocked() int64 { return r.issuer.Count() }

func (r *Rate) take(c *entry.Call) (entry.Ticket, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()

	now, n := r.catchUp(c.Start()), int64(c.Weight())
	ticket, admitAt := r.meter.take(now, n)
	switch {
	case admitAt != admitted:
		if n == 1 {
			r.fullUntil.Store(int64(admitAt))
		}
	case r.lender != nil:
		if loan, until := r.lender.lend(); loan > 0 {
			r.lent.Deal(c.Lane(), loan)
			r.lentUntil.Store(int64(until))
		}
	case r.holder != nil && !c.Defer(r.onAdmit):
		r.holder.confirm(now, n)
	}
	return ticket, admitAt
}

func (r *Rate) confirm(c *entry.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holder.confirm(r.catchUp(c.Start()), int64(c.Weight()))
}

func (r *Rate) giveBack(t entry.Ticket, n int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.giveBack(t, n)
	if r.fullUntil.Load() != 0 {
		r.fullUntil.Store(0)
	}
}

// catchUp recalls any loan, and returns the time to hand to the meter.
func (r *Rate) catchUp(now time.Duration) time.Duration {
	if until := r.lentUntil.Load(); until != 0 {
		r.lentUntil.Store(0)
		r.meter.giveBack(entry.Ticket(until), r.lent.Drain())
	}
	r.latest = max(r.latest, now)
	return r.latest
}
