package limiter

import (
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A quickAuto is the limiter of a single state under an auto limit. What the state lends is
// for Normal calls, and while the service is healthy all calls count as such.
type quickAuto struct {
	quickConcurrency
	learner *learner
}

func (l *quickAuto) Enter(c *chain.Call, g *chain.Grant) error {
	s := l.single
	if !s.limiting.Load() {
		return l.quickConcurrency.Enter(c, g)
	}
	switch level, mode := c.Level(), s.mode.Load(); {
	case int64(c.Start()) >= s.fullUntil.Load(): // the limit may be out of date
	case level == chain.Normal && mode == modeOpen:
		return l.quickConcurrency.Enter(c, g)
	case level != chain.High && mode == modeFull && l.wait == 0 && len(c.Places()) == 0 && l.permitsOf(c) == 1:
		if l.learner.refused.Add(c.Stripe(), 1) {
			l.learner.refused.Spread()
		}
		return l.issuer.Refuse(c, l.Reason(), chain.Unknown)
	}
	return l.limiter.Enter(c, g)
}

func (l *quickAuto) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	switch stands := l.learner.stands(c, g, false); {
	case g.Permits == 0:
	case g.Ticket == 0 && (stands == 0 || o == chain.Blocked):
		l.quickConcurrency.Exit(c, g, o)
	case o == chain.Blocked:
		l.limiter.Exit(c, g, o)
	default:
		l.teach(c, g, o, stands)
	}
}

// publishAuto publishes what a learner knows, and reports whether permits may be lent.
func (s *single) publishAuto(a *learner) (lends bool) {
	if a.Limiting() {
		s.fullUntil.Store(int64(a.Due()))
	}
	if s.limiting.Load() != a.Limiting() {
		s.limiting.Store(a.Limiting())
	}
	return !a.Enlisting()
}

// A quickKeyedAuto is a [quickKeyed] under an auto limit.
type quickKeyedAuto struct {
	limiter
	states *keyed.Table[inFlight, desk]
}

func (l *quickKeyedAuto) Enter(c *chain.Call, g *chain.Grant) error {
	key, n := l.keys.Of(c), l.permitsOf(c)
	if g.Key = key; n == 0 || l.Retired() || len(c.Places()) > 0 {
		return l.enter(c, g)
	}
	share := l.base.shareOf(c.Level())
	shard, f, id := l.states.Lock(l.stored(key), c.Start(), l.maxKeys)
	if len(shard.Extra.queues) > 0 || id.IsOverflow() {
		shard.Unlock()
		return l.enter(c, g)
	}
	r := request{share, shard.Now(), shard.Now(), n}
	f.advance(l.base, r.now)
	if turn := f.turn(r); turn > r.now {
		f.refuse(n)
		shard.Unlock()
		return l.issuer.Refuse(c, l.Reason(), turn)
	}
	g.Charge = f.charge(r)
	shard.Unlock()
	return nil
}

func (l *quickKeyedAuto) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	if g.Permits == 0 || o == chain.Blocked || l.Retired() {
		l.limiter.Exit(c, g, o)
		return
	}
	shard, f, _ := l.states.Peek(l.stored(g.Key), c.Start())
	if len(shard.Extra.queues) > 0 {
		shard.Unlock()
		l.limiter.Exit(c, g, o)
		return
	}
	charge := g.Charge
	if a := f.learner; a != nil {
		if stands := a.stands(c, g, f.permits == g.Permits); stands > 0 {
			f.advance(l.base, max(c.End(), shard.Now()))
			charge = a.learn(c, charge, o, stands)
		}
	}
	f.refund(request{}, charge)
	shard.Unlock()
}
