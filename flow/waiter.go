package flow

import (
	"container/list"
	"time"

	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/keyed"
)

// A waiter is a call's [chain.Place] at one state: first in its queue, then holding
// the permits. The state's lock guards what other calls may touch.
type waiter struct {
	state   State
	policy  *Policy // only its own call uses this
	key     keyed.Key
	permits int64
	level   chain.Level
	wake    chan<- struct{}

	lane            lane
	element         *list.Element // nil unless it is in the queue
	since, lastTurn time.Duration
	due             time.Duration // its turn, once it is first

	hadTurn  bool
	held     chain.Charge // of no permits unless it holds any
	heldAt   time.Duration
	punctual bool // its call has not walked since its turn
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *waiter) hold(charge chain.Charge, now time.Duration) {
	w.hadTurn, w.held, w.heldAt, w.punctual = true, charge, now, true
}

// redeem reports whether the waiter holds permits that its call may start with now.
// Those of a rate are counted again if time has passed, so that none is used later
// than it was counted.
func (d *desk) redeem(w *waiter, permits int64) bool {
	if w.held.Permits == 0 {
		return false
	}
	if w.permits != permits { // a reload has changed what the rule counts
		d.refund(w.held, w.level)
		w.held = chain.Charge{}
		return false
	}
	late, punctual := d.now-w.heldAt, w.punctual
	w.punctual = false
	if late == 0 || !d.policy.limitsRate() || d.limit.pace != nil && punctual && late <= timerSlack {
		return true
	}
	r := d.request(w.held.Permits, w.level)
	d.refund(w.held, w.level)
	if w.held = (chain.Charge{}); d.meter.turn(r) > d.now {
		return false
	}
	w.held, w.heldAt = d.charge(r), d.now
	return true
}

func (w *waiter) Check(now time.Duration) (over bool, next time.Duration) {
	d := w.state.open(w.policy, w.key, now, true)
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

func (w *waiter) Follow(step chain.Step) bool {
	l, ok := step.(Limiter)
	if ok = ok && l.core().state == w.state; ok {
		w.policy = l.core().Policy
	}
	return ok
}

func (w *waiter) Leave(now time.Duration) {
	d := w.state.open(w.policy, w.key, now, true)
	defer w.state.close(d)
	if w.element != nil {
		d.remove(w)
	}
	if w.held.Permits > 0 {
		d.refund(w.held, w.level)
		w.held = chain.Charge{}
	}
}

func (w *waiter) Lasting() bool { return !w.policy.limitsRate() }
