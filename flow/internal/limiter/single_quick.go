package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A quickRate is the limiter of a single state that uses what that has published.
type quickRate struct {
	limiter
	single *single
}

func (l *quickRate) Enter(c *chain.Call, g *chain.Grant) error {
	s, now, n := l.single, c.Start(), l.permitsOf(c)
	if len(c.Places()) > 0 { // it may hold its permits already
		return l.limiter.Enter(c, g)
	}
	if loan := s.loan.Load(); int64(now) <= loan && loan != 0 {
		if taken, enough := s.lent.Take(c.Stripe(), n); taken {
			g.Charge = chain.Charge{Ticket: loan, Permits: n}
			return nil
		} else if enough { // another processor got there first
			s.lent.Spread()
		}
	}
	if turn := time.Duration(s.fullUntil.Load()); now < turn {
		if n == 1 && l.wait == 0 {
			return l.issuer.Refuse(c, l.Reason(), turn)
		}
	} else if n > 0 {
		var taken bool
		if g.Charge, taken = s.takeFree(l.Policy, c, n); taken {
			return nil
		}
	}
	return l.limiter.Enter(c, g)
}

// A quickConcurrency is the same for a concurrency limit.
type quickConcurrency struct {
	limiter
	single *single
}

func (l *quickConcurrency) Enter(c *chain.Call, g *chain.Grant) error {
	s, n := l.single, l.permitsOf(c)
	switch mode := s.mode.Load(); {
	case len(c.Places()) > 0: // it may hold its permits already
	case mode == modeOpen:
		if taken, enough := s.lent.Take(c.Stripe(), n); taken {
			g.Charge = chain.Charge{Permits: n}
			return nil
		} else if enough { // another processor got there first
			s.lent.Spread()
		}
	case mode == modeFull && n == 1 && l.wait == 0:
		return l.issuer.Refuse(c, l.Reason(), chain.Unknown)
	}
	return l.limiter.Enter(c, g)
}

func (l *quickConcurrency) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	if g.Ticket != 0 { // it had its turn under an auto limit, just before a reload
		l.limiter.Exit(c, g, o)
		return
	}
	// The permits are added before the mode is read, and the lock's holder sets the
	// mode before it looks for them: one of the two must see the other.
	s := l.single
	s.lent.Add(c.Stripe(), g.Permits)
	for {
		switch mode := s.mode.Load(); mode {
		case modeOpen, modeStale:
			return
		case modeQueued:
			s.close(s.open(l.Policy, keyed.Key{}, c.Start(), true))
			return
		default:
			if s.mode.CompareAndSwap(mode, modeStale) {
				return
			}
		}
	}
}
