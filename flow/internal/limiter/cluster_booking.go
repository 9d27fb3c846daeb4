package limiter

import (
	"math"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/store"
)

// A booking is a call's [chain.Place] at a cluster rule. The waiters of many processes
// cannot share a queue, so the store counts each at its turn ahead of time. Only its own
// call uses it.
type booking struct {
	step    *ClusterStep
	key     keyed.Key
	request store.Request

	held   chain.Charge
	turn   time.Duration
	queued *ClusterPolicy // where it is counted as waiting, if it is
}

func (s *ClusterStep) bookingOf(c *chain.Call) *booking {
	for _, place := range c.Places() {
		if b, ok := place.(*booking); ok && b.step.identity == s.identity {
			return b
		}
	}
	return nil
}

// postpone makes a call wait for the turn that it has been granted. b may be nil.
func (s *ClusterStep) postpone(c *chain.Call, g *chain.Grant, b *booking, r store.Request, turn time.Duration) error {
	if b == nil {
		b = new(booking)
	}
	*b = booking{step: s, key: g.Key, request: r, held: g.Charge, turn: turn}
	if !b.enqueue(s.policy.queue) {
		b.Leave(c.Start())
		return s.policy.issuer.Refuse(c, entry.ReasonRate, turn)
	}
	g.Place = b
	return c.Postpone(s, g, turn, false)
}

// Join is as in [chain.Queue]. The place was taken when the call was postponed.
func (*ClusterStep) Join(_ *chain.Call, g *chain.Grant, _ chain.Waker) (chain.Place, error) {
	return g.Place, nil
}

// redeem reports whether the call may start now with what it has booked. A call that has
// missed its turn gives the permits back and must ask again.
func (b *booking) redeem(now time.Duration, permits int64) bool {
	onTime := b.held.Permits == permits && now-b.turn <= timerSlack
	if !onTime {
		b.Leave(now)
	}
	return onTime
}

func (b *booking) Check(now time.Duration) (over bool, next time.Duration) {
	if over = now >= b.turn || b.held.Permits == 0; over {
		b.dequeue()
	}
	return over, b.turn
}

func (b *booking) Follow(c *chain.Call, step chain.Step) bool {
	next, ok := step.(*ClusterStep)
	if !ok || next.identity != b.step.identity {
		return false
	}
	// A turn that was booked under another limit says nothing of this one.
	key := next.policy.keys.Of(c)
	r := next.request(store.Take, c, key, next.policy.permitsOf(c))
	if r.Key != b.request.Key || r.Limit != b.request.Limit || r.Permits != b.request.Permits {
		return false
	}
	waits := b.queued != nil
	b.dequeue()
	if b.step, b.key = next, key; waits {
		b.enqueue(math.MaxInt) // a shortened queue turns nobody out
	}
	return true
}

func (b *booking) Leave(now time.Duration) {
	b.dequeue()
	if b.held.Permits > 0 {
		b.step.refund(b.request, b.key, b.held, now)
		b.held = chain.Charge{}
	}
}

func (*booking) IsRate() bool { return true }

// enqueue counts the call as waiting, unless so many are already.
func (b *booking) enqueue(most int) bool {
	p := b.step.ClusterPolicy
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting[b.key] >= most {
		return false
	}
	p.waiting[b.key]++
	b.queued = p
	return true
}

func (b *booking) dequeue() {
	if p := b.queued; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.waiting[b.key]--; p.waiting[b.key] == 0 {
			delete(p.waiting, b.key)
		}
		b.queued = nil
	}
}
