package limiter

import (
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A quickKeyed is the limiter of a table that asks the meter directly in the common
// cases, in which the key has a state of its own and no call is waiting.
type quickKeyed[S any, M meterOf[S]] struct {
	limiter
	states *keyed.Table[S, desk]
}

func (l *quickKeyed[S, M]) Enter(c *chain.Call, g *chain.Grant) error {
	key, n := l.keys.Of(c), l.permitsOf(c)
	if g.Key = key; n == 0 || l.Retired() || len(c.Places()) > 0 {
		return l.enter(c, g)
	}
	limit := l.limitOf(key.Group)
	shard, state, id := l.states.Lock(l.stored(key), c.Start(), l.maxKeys)
	if d, m, now := &shard.Extra, M(state), shard.Now(); len(d.queues) == 0 && !id.IsOverflow() {
		r := request{limit.ordinary, now, now, n}
		m.adopt(limit, now)
		turn := m.turn(r)
		if turn <= now {
			g.Charge, d.charged = m.charge(r), now
			shard.Unlock()
			return nil
		}
		if n == 1 {
			shard.Unlock()
			return l.issuer.Refuse(c, l.Reason(), turn)
		}
	}
	shard.Unlock()
	return l.enter(c, g)
}

func (l *quickKeyed[S, M]) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	if l.limitsRate() && o != chain.Blocked {
		return
	}
	if !l.limitsRate() && g.Permits > 0 {
		shard, state, _ := l.states.Peek(l.stored(g.Key), c.Start())
		if len(shard.Extra.queues) == 0 {
			M(state).refund(request{}, g.Charge)
			shard.Unlock()
			return
		}
		shard.Unlock()
	}
	l.limiter.Exit(c, g, o)
}
