package flow

import (
	"time"

	"github.com/spillway-go/spillway/flow/internal/queue"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A place is a call's [chain.Place] at a limiter. It knows which state to lock, and leaves the rest
// to package queue.
type place struct {
	limiter *limiter
	key     keyed.Key
	waiter  queue.Waiter
}

// placeOf returns the place that a call has at the state of a key, or nil.
func (l *limiter) placeOf(c *chain.Call, key keyed.Key) *place {
	for _, other := range c.Places() {
		if p, ok := other.(*place); ok && p.limiter.state == l.state && p.key.Hash == key.Hash {
			return p
		}
	}
	return nil
}

// isReturning reports whether the call has had a turn at this place, which may be nil. It needs no
// lock while the call is out of the queue, since no other call can change the waiter then.
func (p *place) isReturning() bool { return p != nil && p.waiter.IsReturning() }

// termsOf returns what a call with some key would wait for. No lock may be held.
func (l *limiter) termsOf(c *chain.Call, key keyed.Key) queue.Terms {
	return queue.Terms{Limit: l.limits.Of(key.Group), Permits: l.permitsOf(c), Level: l.levelOf(c)}
}

// Join implements [chain.Queue].
func (l *limiter) Join(c *chain.Call, g *chain.Grant, waker chain.Waker) (chain.Place, error) {
	p := l.placeOf(c, g.Key)
	if p == nil {
		p = &place{waiter: queue.Waiter{Waker: waker}}
	}
	p.limiter = l
	p.key = g.Key
	returning := p.isReturning()
	terms := l.termsOf(c, g.Key)
	deadline := l.deadlineOf(c)

	var s lockedState
	s.lock(l, p.key, c.Start())
	turn, joined := s.Join(&p.waiter, terms, deadline, l.queue)
	s.unlock()

	if !joined {
		return nil, l.issuer.Refuse(c, l.reason, turn)
	}
	if l.isRate {
		p.leaveOtherRates(c, returning)
	}
	return p, nil
}

// leaveOtherRates is for a call that has just joined the queue of a rate, at p. It gives back the
// permits that the call holds at other rates. They would go to waste while the call waits, and the
// next call there may be able to use them.
//
// A call that is returning to p keeps those permits. If it did not, two queues could pass all their
// waiters back and forth for each call that starts. There is one exception. While a call waits for the
// limit of its own key, it never keeps a permit of a limit that all keys share, since one slow tenant
// would then hold up all the others.
func (p *place) leaveOtherRates(c *chain.Call, returning bool) {
	for _, held := range c.Places() {
		other, ok := held.(*place)
		if !ok || other == p || !other.IsRate() {
			continue
		}
		holdsUpOtherKeys := p.limiter.keys.HasAttributes() && !other.limiter.keys.HasAttributes()
		if !returning || holdsUpOtherKeys {
			other.Leave(c.Start())
		}
	}
}

// Check implements [chain.Place].
func (p *place) Check(now time.Duration) (over bool, next time.Duration) {
	var s lockedState
	s.lock(p.limiter, p.key, now)
	defer s.unlock()
	return s.Check(&p.waiter)
}

// Follow implements [chain.Place]. A place follows to the limiter that has inherited its state, if the
// call still has the same key there.
func (p *place) Follow(c *chain.Call, step chain.Step) bool {
	successor, ok := step.(limitStep)
	if !ok || successor.asLimiter().state != p.limiter.state {
		return false
	}
	l := successor.asLimiter()
	key := l.keys.Of(c)
	terms := l.termsOf(c, key)
	if key.Hash != p.key.Hash || terms.Permits == 0 {
		return false
	}
	p.limiter = l
	p.key = key

	var s lockedState
	s.lock(l, key, c.Start())
	defer s.unlock()
	s.Revise(&p.waiter, terms)
	return true
}

// Leave implements [chain.Place].
func (p *place) Leave(now time.Duration) {
	var s lockedState
	s.lock(p.limiter, p.key, now)
	defer s.unlock()
	s.Leave(&p.waiter)
}

// IsRate implements [chain.Place].
func (p *place) IsRate() bool { return p.limiter.isRate }
