package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/rules"
)

// admitted is the turn of a call that has its permits.
const admitted time.Duration = -1

func (l *limiter) Enter(c *chain.Call, g *chain.Grant) error {
	g.Key = l.keys.Of(c)
	return l.enter(c, g)
}

// enter is Enter for a grant that has its key.
func (l *limiter) enter(c *chain.Call, g *chain.Grant) error {
	g.Charge = chain.Charge{}
	permits := l.permitsOf(c)
	if permits == 0 {
		return nil
	}
	level, w := l.levelOf(c), l.placeOf(c, g.Key)

	d := l.open(g.Key, c.Start())
	d.lane = c.Stripe()
	turn := admitted
	if w != nil && d.redeem(w) {
		g.Charge, g.Place = w.held, w
	} else {
		turn = l.decide(d, c, g, d.request(permits, level), laneOf(level, w != nil && w.hadTurn))
	}
	returning, overflowed := w != nil && w.hadTurn, d.id.IsOverflow()
	l.state.close(d)
	if overflowed {
		l.issuer.Overflowed(c)
	}

	switch {
	case turn == admitted:
		return nil
	case l.wait > 0 && !l.pretends(c) && inTime(turn, c.Start(), c.LastTurn(l.wait, l.limitsRate())):
		return c.Postpone(l, g, turn, returning)
	}
	return l.issuer.Refuse(c, l.Reason(), turn)
}

// decide takes the permits of r if it may start now, and otherwise returns its turn.
func (l *limiter) decide(d *desk, c *chain.Call, g *chain.Grant, r request, at lane) time.Duration {
	if l.relates {
		r.permits = 1 // only whether any is free matters
	}
	turn, behind := d.turn(r, at)
	switch {
	case turn <= d.now && !behind:
		if !l.relates {
			g.Charge = d.charge(r)
		}
		return admitted
	case l.algorithm == rules.FixedWindow && !canCollect(r, c.Patience(l.wait)):
		return chain.Never
	case l.pretends(c) && turn-d.now <= c.Patience(l.wait):
		r.now = turn // it would have waited until then
		g.Charge = d.charge(r)
		return admitted
	case d.limit.auto != nil:
		d.inFlight().refuse(r.permits)
	case r.permits == 1 && !behind && !d.policy.reserves:
		d.full = turn
	}
	return turn
}

// pretends reports whether a call is only counted as if it waited, and goes on at once.
func (p *Policy) pretends(c *chain.Call) bool { return p.issuer.DryRun || c.Rehearsed() }

// inTime reports whether a turn is worth waiting for.
func inTime(turn, now, lastTurn time.Duration) bool {
	return now < lastTurn && (turn <= lastTurn || turn == chain.Unknown)
}

// placeOf returns the place that a call has at the state of a key, or nil.
func (l *limiter) placeOf(c *chain.Call, key keyed.Key) *waiter {
	for _, place := range c.Places() {
		if w, ok := place.(*waiter); ok && w.state == l.state && w.key.Hash == key.Hash {
			return w
		}
	}
	return nil
}

func (l *limiter) Join(c *chain.Call, g *chain.Grant, waker chain.Waker) (chain.Place, error) {
	w := l.placeOf(c, g.Key)
	if w == nil {
		w = &waiter{state: l.state, waker: waker}
	}
	level, lastTurn := l.levelOf(c), c.LastTurn(l.wait, l.limitsRate())

	d := l.open(g.Key, c.Start())
	w.policy, w.key = l.Policy, g.Key
	w.limit, w.permits, w.level = l.limitOf(g.Key.Group), l.permitsOf(c), level
	w.lane, w.since, w.lastTurn = laneOf(level, w.hadTurn), d.now, lastTurn
	turn, behind := d.turn(d.requestOf(w), w.lane)
	joins := turn <= d.now && !behind || inTime(turn, c.Start(), lastTurn) && d.makeRoom(w)
	returning := w.hadTurn
	if joins {
		d.add(w)
	}
	l.state.close(d)

	if !joins {
		return nil, l.issuer.Refuse(c, l.Reason(), turn)
	}
	if l.limitsRate() {
		w.passOnTurns(c, returning)
	}
	return w, nil
}

// An observer is the step that a relate rule has in the other resource's chain. It
// counts calls and blocks none.
type observer struct {
	limiter *limiter
}

func (l *limiter) Observer() chain.Step { return observer{l} }

func (o observer) Enter(c *chain.Call, g *chain.Grant) error {
	g.Key = keyed.Key{}
	g.Charge = o.limiter.observe(g.Key, o.limiter.permitsOf(c), c.Start())
	return nil
}

// observe counts permits that some other rule has admitted.
func (l *limiter) observe(key keyed.Key, permits int64, now time.Duration) chain.Charge {
	d := l.open(key, now)
	defer l.state.close(d)

	// A bucket or a fixed window would run up a debt, and go on blocking long after
	// the traffic has calmed down. So they count just past the limit, no more.
	r := d.request(permits, chain.Normal)
	if l.limitsRate() && l.algorithm != rules.SlidingWindow {
		room := r.capacity - int64(d.meter.read(r).used)
		if r.limit.pace != nil {
			room++
		}
		r.permits = min(r.permits, room)
	}
	if r.permits <= 0 {
		return chain.Charge{}
	}
	return d.charge(r)
}

func (o observer) Exit(c *chain.Call, g *chain.Grant, outcome chain.Outcome) {
	o.limiter.Exit(c, g, outcome)
}
