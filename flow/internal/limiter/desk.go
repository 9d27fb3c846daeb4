package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A desk is where decisions are made. There is one for each lock of a [State], and
// it is used only under that lock.
type desk struct {
	charged time.Duration // the time of the last charge, for any key
	queues  map[keyed.ID]*queue

	// These describe the key that the desk was opened for.
	now    time.Duration
	meter  meter
	policy *Policy
	limit  *limit
	id     keyed.ID
	queue  *queue        // nil if no call is waiting
	full   time.Duration // if set, no permit is free before this time
	lane   uint32        // of the last call that was decided here
	locker unlocker
}

type unlocker interface{ Unlock() }

// prepare makes the desk ready for one key, and serves the waiters that are due.
func (d *desk) prepare(m meter, id keyed.ID, p *Policy, group uint64, now time.Duration) {
	d.meter, d.id, d.policy, d.limit, d.now = m, id, p, p.limitOf(group), now
	m.adopt(d.limit, now)
	if len(d.queues) > 0 {
		if d.queue = d.queues[id]; d.queue != nil {
			d.serve()
		}
	}
}

// finish serves the waiters that the work at the desk has made room for. It leaves
// queue nil, and reports whether any are left.
func (d *desk) finish() (waiting bool) {
	if d.queue == nil {
		return false
	}
	d.serve()
	waiting, d.queue = d.queue != nil, nil
	return waiting
}

func (d *desk) request(permits int64, level chain.Level) request {
	return request{d.limit.shareOf(level), d.now, d.now, permits}
}

// turn returns when r would be admitted if it joined a lane of the queue now, and
// whether other calls are ahead of it.
func (d *desk) turn(r request, l lane) (turn time.Duration, behind bool) {
	turn = d.meter.turn(r)
	if d.queue == nil || turn == chain.Never || !d.queue.holdsAnyUpTo(l) {
		return turn, false
	}
	if !d.policy.limitsRate() {
		return chain.Unknown, true
	}
	return d.forecast(l).turn(r), true
}

// charge counts permits that no waiter was expected to take.
func (d *desk) charge(r request) chain.Charge {
	d.disturb()
	d.charged = d.now
	return d.meter.charge(r)
}

func (d *desk) refund(part chain.Charge, level chain.Level) {
	d.disturb()
	r := d.request(0, level)
	r.since = d.charged
	d.meter.refund(r, part)
}

// refundsOld reports whether a charge that was made at some time, under an earlier
// limit, may still be refunded. A bucket that has changed its pace cannot tell what the
// refill has made good, and might return the permits of a later call.
func (d *desk) refundsOld(at time.Duration) bool { return d.limit.pace == nil || d.charged <= at }

// waiting returns the number of calls in all of the desk's queues.
func (d *desk) waiting() (n int) {
	for _, q := range d.queues {
		n += q.len
	}
	return n
}
