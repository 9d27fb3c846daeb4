package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A Limiter is the step of a flow rule.
type Limiter interface {
	chain.Step
	// Needs returns what the step needs of a call.
	Needs() chain.Needs
	// Usage returns the state that a call like c would meet.
	Usage(c *chain.Call) kind.Usage
	// Reset forgets what has been counted for calls like c. It reports false if their
	// state is shared with other keys, and then does nothing.
	Reset(c *chain.Call) bool
	// Observer returns the step that counts the calls to a related resource.
	Observer() chain.Step

	core() *limiter
}

// A limiter makes every decision under the lock of its state.
type limiter struct {
	*Policy
	state State
}

func (l *limiter) core() *limiter { return l }

func (l *limiter) open(key keyed.Key, now time.Duration) *desk {
	return l.state.open(l.Policy, key, now, true)
}

// heir returns the limiter and the key that now count what l granted to a call.
func (l *limiter) heir(c *chain.Call, key keyed.Key) (*limiter, keyed.Key) {
	if !l.Retired() {
		return l, key
	}
	next := l.successor(c)
	if same := next.keys.Of(c); same.Hash == key.Hash {
		key = same // its override may have come or gone
	}
	return next, key
}

// successor returns the limiter that now counts in l's state, or else l.
func (l *limiter) successor(c *chain.Call) *limiter {
	if next, ok := chain.Successor(c, func(next Limiter) bool { return next.core().state == l.state }); ok {
		return next.core()
	}
	// A shared state may be in use still, for other resources than the call's.
	if p, ok := l.state.solePolicy(); ok {
		return &limiter{p, l.state}
	}
	return l
}

func (l *limiter) Needs() chain.Needs {
	switch {
	case l.wait > 0:
		return chain.NeedsWalk
	case l.keys.HasAttributes() || l.reserves || l.adapts():
		return chain.NeedsOptions
	}
	return chain.NeedsWeight
}

func (l *limiter) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	switch {
	case g.Permits == 0:
	case l.adapts() && o != chain.Blocked:
		l.teach(c, g, o, 1)
	case o == chain.Blocked || !l.limitsRate():
		l.Refund(c, g, g.Charge, c.Start())
	}
}

func (l *limiter) Weighs() bool { return l.limitsRate() && !l.countsCalls && !l.relates }

func (l *limiter) Owe(c *chain.Call, g *chain.Grant, permits int64, now time.Duration) chain.Charge {
	l, key := l.heir(c, g.Key)
	level := l.levelOf(c)
	d := l.open(key, now)
	defer l.state.close(d)
	return d.charge(d.request(permits, level))
}

func (l *limiter) Refund(c *chain.Call, g *chain.Grant, part chain.Charge, now time.Duration) {
	revised := l.Retired()
	l, key := l.heir(c, g.Key)
	level := l.levelOf(c)
	d := l.open(key, now)
	if !revised || d.refundsOld(c.Start()) {
		d.refund(part, level)
	}
	l.state.close(d)
}

func (l *limiter) Quota(c *chain.Call, g *chain.Grant, now time.Duration) (chain.Quota, bool) {
	if !l.limitsRate() || l.relates || l.issuer.DryRun {
		return chain.Quota{}, false
	}
	l, key := l.heir(c, g.Key)
	return l.usage(key, l.levelOf(c), now).Quota, true
}

func (l *limiter) Usage(c *chain.Call) kind.Usage {
	return l.usage(l.keys.Of(c), l.levelOf(c), c.Start())
}

func (l *limiter) usage(key keyed.Key, level chain.Level, now time.Duration) kind.Usage {
	d := l.state.open(l.Policy, key, now, false)
	defer l.state.close(d)

	r := d.request(1, level)
	state := d.meter.read(r)
	u := kind.Usage{Quota: chain.Quota{Limit: r.capacity, Remaining: state.remaining, Reset: state.reset}, Used: state.used, Overflow: d.id.IsOverflow()}
	if d.limit.auto != nil {
		u.Limit = d.inFlight().limitFor(r.share)
	}
	if d.queue != nil {
		if u.Waiting = d.queue.len; d.queue.holdsAnyUpTo(laneOf(level, false)) {
			u.Remaining = 0
		}
	}
	return u
}

func (l *limiter) Reset(c *chain.Call) bool {
	d := l.open(l.keys.Of(c), c.Start())
	defer l.state.close(d)
	if d.id.IsOverflow() {
		return false
	}
	d.meter.forget()
	d.meter.adopt(d.limit, d.now)
	d.disturb()
	return true
}
