package chain

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/stat"
)

// A Chain is the way through one resource: its statistics, then its plan. It is
// safe for concurrent use.
type Chain struct {
	plan  atomic.Pointer[Plan] // nil if it must be resolved
	env   *Env
	stats Window
	hash  uint64 // of the resource's key, so alike for all spellings of a route
	name  string // shortened

	routes      []Route
	knowsRoutes bool // or else each call works them out
	overflow    bool
	query       bool
	dropped     atomic.Bool
}

// A Window is the statistics of a resource. Package stat has it, and documents its methods.
type Window interface {
	Pass(now time.Duration, stripe *uint32) (sample uint32)
	Block(now time.Duration, stripe *uint32)
	Wait(calls int64)
	Time(now, latency time.Duration, sample uint32)
	Fail(now time.Duration, stripe uint32)
	Exit(stripe uint32)

	Idle(now time.Duration) bool
	Snapshot(now time.Duration) stat.Snapshot
	Read(now time.Duration) (s stat.Snapshot, latency stat.Histogram, since time.Duration)
	History(origin time.Time, now time.Duration) []stat.Step
	AddHistory(origin time.Time, steps []stat.Step)
}

// NewChain returns the chain of one resource.
func (e *Env) NewChain(resource string) *Chain {
	ch := &Chain{env: e, stats: stat.NewWindow(), hash: e.Hash(route.Key(resource)), name: e.Shorten(resource)}
	if len(resource) <= MaxName { // a long name is not kept
		ch.routes, ch.knowsRoutes = e.Routes(resource), true
	}
	return ch
}

// NewOverflow returns a chain for the calls of many resources. They share its
// statistics, but each has its own plan.
func (e *Env) NewOverflow() *Chain { return &Chain{env: e, stats: stat.NewWindow(), overflow: true} }

// Joined returns a chain for one call to a [route.Join] of resources, of which ch has the first.
// The call has a plan of its own, and is in the statistics of ch.
func (ch *Chain) Joined(resource string) *Chain {
	joined := &Chain{env: ch.env, stats: ch.stats, hash: ch.hash, name: ch.name, overflow: ch.overflow}
	joined.routes, joined.knowsRoutes = ch.env.Routes(resource), true
	joined.Drop()
	return joined
}

// SetPlan sets the plan for new calls. With nil, the next call resolves it.
// Calls in flight exit through the steps that admitted them.
func (ch *Chain) SetPlan(p *Plan) {
	if ch.plan.Store(p); ch.dropped.Load() {
		ch.plan.Store(nil)
	}
}

// Drop notes that the chain will not be told of changes any more. The calls that are
// still on it then resolve their plan whenever they need it.
func (ch *Chain) Drop() {
	ch.dropped.Store(true)
	ch.plan.Store(nil)
}

// Name returns the resource as it is shown, or "" for a pool.
func (ch *Chain) Name() string { return ch.name }

// IsOverflow reports whether the chain serves many resources.
func (ch *Chain) IsOverflow() bool { return ch.overflow }

// IsQuery reports whether the chain is that of a [Env.Query], which is no real call.
func (ch *Chain) IsQuery() bool { return ch.query }

// Hash returns the number by which the chain's resource is known, in any spelling.
func (ch *Chain) Hash() uint64 { return ch.hash }

// Stats returns the chain's statistics.
func (ch *Chain) Stats() Window { return ch.stats }

// Enter takes a call that arrives at the time now through the chain.
func (ch *Chain) Enter(ctx context.Context, resource string, now time.Duration, opts []Option) (Handle, error) {
	weight := weightOf(opts)
	if weight < 0 {
		return Handle{}, fmt.Errorf("spillway: weight %d is negative", weight)
	}
	c := calls.Get().(*Call)
	c.chain, c.resource, c.weight, c.start, c.end = ch, resource, weight, now, notEnded

	plan := ch.plan.Load()
	if plan == nil || plan.needs == NeedsWalk {
		return c.enter(ctx, plan, opts)
	}
	if plan.needs == NeedsOptions {
		c.describe(ctx, plan, opts)
	}
	c.steps = plan.steps
	if len(c.steps) > len(c.grants) {
		c.grants = make([]Grant, len(c.steps))
	}
	for i, step := range c.steps {
		if err := step.Enter(c, &c.grants[i]); err != nil {
			c.steps = c.steps[:i]
			c.leave(Blocked)
			ch.stats.Block(c.start, &c.stripe)
			c.release()
			return Handle{}, err
		}
	}
	c.sample = ch.stats.Pass(c.start, &c.stripe)
	return Handle{call: c, generation: c.state.Load()}, nil
}

func (ch *Chain) currentPlan(resource string) *Plan {
	if plan := ch.plan.Load(); plan != nil {
		return plan
	}
	return ch.env.Resolve(ch, resource)
}
