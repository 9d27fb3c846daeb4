package limiter

import (
	"errors"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/rules"
)

// Reasons implements [kind.Policy].
func (p *Policy) Reasons() []entry.Reason { return []entry.Reason{p.Reason()} }

// Bind implements [kind.Policy].
func (p *Policy) Bind(state kind.State, now time.Duration) kind.Binding {
	return binding{state.(State).Bind(p, now)}
}

// Report implements [kind.Policy].
func (*Policy) Report(*kind.Report) {}

// A binding is a local limit as the engine knows it.
type binding struct{ Limiter }

func (b binding) Links(link chain.Link, _ string) []chain.Link {
	link.Step, link.Needs = b.Limiter, b.Needs()
	return []chain.Link{link}
}

func (b binding) Usage(c *chain.Call, _ string) (kind.Usage, error) { return b.Limiter.Usage(c), nil }

func (b binding) Reset(c *chain.Call, _ string) error {
	if p := b.core().Policy; !p.limitsRate() && !p.adapts() {
		return errors.New("its permits are held by calls in flight, and come back when those exit")
	}
	if !b.Limiter.Reset(c) {
		return kind.ErrOverflow
	}
	return nil
}

// Reasons implements [kind.Policy].
func (p *ClusterPolicy) Reasons() []entry.Reason {
	if p.fallback == rules.BlockAll {
		return []entry.Reason{entry.ReasonRate, entry.ReasonStore}
	}
	return []entry.Reason{entry.ReasonRate}
}

// NewState returns the state of the local policy.
func (p *ClusterPolicy) NewState(many bool) kind.State { return p.Local.NewState(many) }

// Bind implements [kind.Policy].
func (p *ClusterPolicy) Bind(state kind.State, now time.Duration) kind.Binding {
	return &clusterBinding{p, state.(State).Bind(p.Local, now)}
}

// Retire implements [kind.Policy].
func (p *ClusterPolicy) Retire(now time.Duration) { p.Local.Retire(now) }

// Report implements [kind.Policy].
func (p *ClusterPolicy) Report(r *kind.Report) { r.Waiting += p.Waiting() }

// A clusterBinding is a cluster rule as the engine knows it.
type clusterBinding struct {
	policy *ClusterPolicy
	local  Limiter
}

func (b *clusterBinding) Links(link chain.Link, storeID string) []chain.Link {
	step := b.policy.Step(storeID)
	link.Step, link.Needs, link.Costly = step, chain.NeedsWalk, true
	links := []chain.Link{link}
	if b.policy.fallback == rules.CountLocally {
		link.Step = step.Standby(b.local)
		links = append(links, link)
	}
	return links
}

func (b *clusterBinding) Usage(c *chain.Call, storeID string) (kind.Usage, error) {
	if storeID == "" {
		return b.local.Usage(c), nil
	}
	return b.policy.Step(storeID).Usage(c)
}

func (b *clusterBinding) Reset(c *chain.Call, storeID string) error {
	b.local.Reset(c)
	return b.policy.Step(storeID).Reset(c)
}
