package limiter

import (
	"container/list"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A waiter is a call's [chain.Place] at one state: first in its queue, then holding
// the permits. The state's lock guards what other calls may touch.
type waiter struct {
	state  State
	policy *Policy   // only its own call uses this
	key    keyed.Key // and this
	waker  chain.Waker

	limit   *limit // the one that permits and level were worked out for
	permits int64
	level   chain.Level

	id              keyed.ID // of the state whose queue it joined
	lane            lane
	element         *list.Element // nil unless it is in the queue
	since, lastTurn time.Duration
	due             time.Duration // its turn, once it is first

	hadTurn  bool
	held     chain.Charge // of no permits unless it holds any
	heldAt   time.Duration
	punctual bool // its call has not walked since its turn
}

func (w *waiter) signal() { w.waker.Wake() }

func (w *waiter) hold(charge chain.Charge, now time.Duration) {
	w.hadTurn, w.held, w.heldAt, w.punctual = true, charge, now, true
}

// redeem reports whether the waiter holds permits that its call may start with now.
// Those of a rate are counted again if time has passed, so that none is used later
// than it was counted.
func (d *desk) redeem(w *waiter) bool {
	if w.held.Permits == 0 {
		return false
	}
	late, punctual := d.now-w.heldAt, w.punctual
	w.punctual = false
	if late == 0 || !d.policy.limitsRate() || d.limit.pace != nil && punctual && late <= timerSlack {
		return true
	}
	r := d.request(w.held.Permits, w.level)
	if d.takeBack(w); d.meter.turn(r) > d.now {
		return false
	}
	w.held, w.heldAt = d.charge(r), d.now
	return true
}

// open returns the waiter's desk. A new override can move a key out of an overflow
// state, and then the waiter leaves the queue there.
func (w *waiter) open(now time.Duration) *desk {
	d := w.state.open(w.policy, w.key, now, true)
	if w.element != nil && w.id != d.id {
		former := desk{id: w.id, queue: d.queues[w.id], queues: d.queues}
		if former.remove(w); former.queue != nil {
			former.queue.first().signal()
		}
	}
	return d
}

func (w *waiter) Check(now time.Duration) (over bool, next time.Duration) {
	d := w.open(now)
	defer w.state.close(d)
	if w.element != nil && d.now >= w.lastTurn {
		d.remove(w)
	}
	if w.element == nil {
		return true, 0
	}
	if w != d.queue.first() {
		w.due = chain.Unknown
	}
	return false, min(w.due, w.lastTurn)
}

func (w *waiter) Follow(c *chain.Call, step chain.Step) bool {
	next, ok := step.(Limiter)
	if !ok || next.core().state != w.state {
		return false
	}
	p := next.core().Policy
	key, permits, level := p.keys.Of(c), p.permitsOf(c), p.levelOf(c)
	if key.Hash != w.key.Hash || permits == 0 {
		return false
	}
	w.policy, w.key = p, key

	d := w.open(c.Start())
	defer w.state.close(d)
	// A bucket can take permits back exactly only at the pace that they were counted at.
	limit := p.limitOf(key.Group)
	if permits != w.permits || limit != w.limit && limit.pace != nil {
		d.takeBack(w)
	}
	w.limit, w.permits, w.level = limit, permits, level
	d.disturb()
	return true
}

func (w *waiter) Leave(now time.Duration) {
	d := w.open(now)
	defer w.state.close(d)
	if w.element != nil {
		d.remove(w)
	}
	d.takeBack(w)
}

// passOnTurns gives back the turns at other rates of a call that has joined a rate's queue
// at w. They would go to waste while it waits, and the next call may be able to use them.
//
// A call that returns to a queue keeps them, or two queues could pass all their waiters to
// and fro for each one that starts. But none keeps a turn of all keys while it waits for its own.
func (w *waiter) passOnTurns(c *chain.Call, returning bool) {
	for _, place := range c.Places() {
		other, ok := place.(*waiter)
		if ok && other != w && other.policy.limitsRate() && (!returning || !other.policy.keys.HasAttributes() && w.policy.keys.HasAttributes()) {
			other.Leave(c.Start())
		}
	}
}

// takeBack refunds the permits that a waiter holds, if any.
func (d *desk) takeBack(w *waiter) {
	if w.held.Permits > 0 && (w.limit == d.limit || d.refundsOld(w.heldAt)) {
		d.refund(w.held, w.level)
	}
	w.held = chain.Charge{}
}

func (w *waiter) IsRate() bool { return w.policy.limitsRate() }
