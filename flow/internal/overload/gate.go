package overload

import (
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/rules"
)

// A Policy is one version of a system rule.
type Policy struct {
	thresholds Values
	latency    time.Duration
	issuer     *refusal.Issuer
}

// NewPolicy returns the policy of a valid rule.
func NewPolicy(rule *rules.System, issuer *refusal.Issuer) *Policy {
	return &Policy{thresholds: thresholdsOf(rule), latency: rule.Latency, issuer: issuer}
}

// A Gate is a policy bound to a state, as a step. It counts calls, whatever their weight.
type Gate struct {
	*Policy
	shedder *Shedder
}

// Enter sheds the call if it is ahead of the pace.
func (g *Gate) Enter(c *chain.Call, grant *chain.Grant) error {
	grant.Permits = 0
	p := g.shedder.pace.Load()
	if p == nil {
		return nil
	}
	if !g.shedder.admit(p, c.Level(), c.Stripe(), c.Start()) {
		return g.issuer.Refuse(c, entry.ReasonOverload, chain.Unknown)
	}
	grant.Permits = 1
	return nil
}

// Exit counts the call, or gives its turn back if it did not start after all.
func (g *Gate) Exit(c *chain.Call, grant *chain.Grant, o chain.Outcome) {
	s := g.shedder
	if o == chain.Blocked {
		if p := s.pace.Load(); p != nil && grant.Permits > 0 {
			p.giveBack()
			count(&s.admitted, c.Stripe(), -1)
		}
		return
	}
	count(&s.completed, c.Stripe(), 1)
	if g.latency == 0 || o == chain.Ignored {
		return
	}
	switch latency := c.Latency(); {
	case o == chain.Canceled && latency <= g.latency: // a caller who gave up tells only that it was too long
	case latency > 0:
		s.time(c.Stripe(), latency)
	default:
		// It was untimed, or quicker than the clock. Only the latter has a weight in the statistics.
		count(&s.timed, c.Stripe(), c.Sample())
	}
}
