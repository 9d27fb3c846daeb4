package chain

import "time"

// A settlement is what the meters have counted for a call whose weight changed.
type settlement struct {
	weight  int64
	charges []stepCharge // oldest first
}

type stepCharge struct {
	step int
	Charge
}

// Settle makes the call count with another weight at its meters.
func (h Handle) Settle(weight int64) {
	marked, ok := h.lock()
	if !ok {
		return
	}
	defer h.unlock()

	c, s := h.call, &h.call.settled
	first := marked&markSettled == 0
	if first {
		h.Mark(markSettled)
		s.weight, s.charges = c.weight, s.charges[:0]
	}
	now := c.chain.env.Now()
	for i, step := range c.steps {
		meter, ok := step.(Meter)
		if !ok || !meter.Weighs() {
			continue
		}
		if first {
			s.note(i, c.grants[i].Charge)
		}
		if weight > s.weight {
			s.note(i, meter.Owe(c, &c.grants[i], weight-s.weight, now))
		} else {
			c.refund(i, meter, s.weight-weight, now)
		}
	}
	s.weight = weight
}

func (s *settlement) note(step int, charge Charge) {
	s.charges = append(s.charges, stepCharge{step, charge})
}

// refund gives permits back to one step, from its newest charges first.
func (c *Call) refund(step int, meter Meter, permits int64, now time.Duration) {
	for i := len(c.settled.charges) - 1; i >= 0 && permits > 0; i-- {
		if charge := &c.settled.charges[i]; charge.step == step && charge.Permits > 0 {
			part := Charge{charge.Ticket, min(permits, charge.Permits)}
			meter.Refund(c, &c.grants[step], part, now)
			charge.Permits -= part.Permits
			permits -= part.Permits
		}
	}
}

// Quota returns the present quota of the meter that has the fewest permits left
// for the call. It reports false if no meter limits it.
func (h Handle) Quota() (tightest Quota, found bool) {
	if _, ok := h.lock(); !ok {
		return Quota{}, false
	}
	defer h.unlock()

	c := h.call
	now := c.chain.env.Now()
	for i, step := range c.steps {
		meter, ok := step.(Meter)
		if !ok {
			continue
		}
		q, ok := meter.Quota(c, &c.grants[i], now)
		if ok && (!found || q.Remaining < tightest.Remaining || q.Remaining == tightest.Remaining && q.Reset > tightest.Reset) {
			tightest, found = q, true
		}
	}
	return tightest, found
}
