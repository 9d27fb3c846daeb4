package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A standby is the local limiter of a cluster rule. It comes right after the step that
// asks the store, and decides when that could not. Otherwise it only counts, so that an
// outage is no fresh allowance.
type standby struct {
	*limiter
	main *ClusterStep
}

// Standby returns the step that is to follow s, given a limiter of the local policy.
func (s *ClusterStep) Standby(local Limiter) chain.Step { return &standby{local.core(), s} }

func (s *standby) Enter(c *chain.Call, g *chain.Grant) error {
	main := c.GrantOf(s.main)
	if main == nil { // a dry run would have blocked the call
		g.Charge, g.Store = chain.Charge{}, chain.StoreAnswer{}
		g.Key = s.keys.Of(c)
		return nil
	}
	g.Key, g.Store = main.Key, main.Store
	if main.Store.Lost {
		return s.enter(c, g)
	}
	g.Charge = s.observe(g.Key, s.permitsOf(c), c.Start())
	return nil
}

func (s *standby) Owe(c *chain.Call, g *chain.Grant, permits int64, now time.Duration) chain.Charge {
	if g.Store.Lost {
		return s.limiter.Owe(c, g, permits, now)
	}
	return s.observe(g.Key, permits, now)
}

func (s *standby) Quota(c *chain.Call, g *chain.Grant, now time.Duration) (chain.Quota, bool) {
	if !g.Store.Lost {
		return chain.Quota{}, false
	}
	return s.limiter.Quota(c, g, now)
}
