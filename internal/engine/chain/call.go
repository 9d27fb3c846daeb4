package chain

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// A Call is what steps know of a call. It is pooled, so they must not keep it.
type Call struct {
	state atomic.Uint64 // the generation and marks; see Handle

	chain      *Chain
	resource   string
	steps      []Step  // those that have admitted the call
	grants     []Grant // one for each of them, and perhaps more
	afterExit  []func()
	weight     int64
	start, end time.Duration
	sample     uint32 // the weight of its latency in the statistics
	stripe     uint32 // kept from call to call

	// Unless its plan needs options, a call has a nil ctx and none of these.
	ctx        context.Context
	hash       uint64
	plan       *Plan
	traits     traits
	applied    []Step // the storage of steps
	candidates []int  // the links to try, if the plan has an index
	custom     []Grant
	dryRuns    []dryRun
	waiting    waiting
	// interrupted is set if its error is not a block.
	interrupted bool
	// StoreLost is set once the store of cluster rules has failed it, until it next wakes.
	StoreLost bool

	settled  settlement
	latency  time.Duration // see StopClock
	discount time.Duration // see Discount
}

const notEnded = -1

// calls hands a processor the Call that it used last, which is also what keeps
// a stripe with a processor.
var calls = sync.Pool{New: func() any {
	return &Call{stripe: rand.Uint32(), grants: make([]Grant, 4)}
}}

// Query returns a call that is only there to be looked at: for the key and the
// priority that one with these options would have.
func (e *Env) Query(resource string, opts []Option) *Call {
	c := &Call{chain: e.NewOverflow(), weight: 1}
	c.chain.query = true
	c.Reset(resource, opts)
	return c
}

// Reset makes a query stand for another call, which costs less than a new one.
func (c *Call) Reset(resource string, opts []Option) {
	env := c.chain.env
	c.chain.SetPlan(nil)
	c.resource, c.start = resource, env.Now()
	c.describe(context.Background(), env.Resolve(c.chain, resource), opts)
	c.waiting.again = true
}

// Context returns the context that was given to Entry. It is for steps that need options.
func (c *Call) Context() context.Context { return c.ctx }

// Resource returns the name that was given to Entry.
func (c *Call) Resource() string { return c.resource }

// ResourceName returns the resource as it is shown.
func (c *Call) ResourceName() string {
	if c.chain.overflow {
		return c.chain.env.Shorten(c.resource)
	}
	return c.chain.name
}

// IsNamed reports whether [Call.ResourceName] would return name, given that the name is that of
// a resource with the call's hash. It does not allocate.
func (c *Call) IsNamed(name string) bool { return c.chain.overflow || c.chain.name == name }

// ResourceHash returns the number by which the resource is known, in any spelling.
func (c *Call) ResourceHash() uint64 {
	if c.chain.overflow {
		return c.hash
	}
	return c.chain.hash
}

// Env returns the environment of the call's chain.
func (c *Call) Env() *Env { return c.chain.env }

// Weight returns the number of permits that the call asked for.
func (c *Call) Weight() int64 { return c.weight }

// Start returns when the call entered, or last woke.
func (c *Call) Start() time.Duration { return c.start }

// End returns when the call exited, for use in a step's Exit. The clock is read
// only if someone asks, and only once.
func (c *Call) End() time.Duration {
	if c.end == notEnded {
		c.end = c.chain.env.Now()
	}
	return c.end
}

// Latency returns the time from Start to End, for use in a step's Exit.
func (c *Call) Latency() time.Duration { return c.End() - c.start }

// Sample returns how many calls this one stands for in the statistics of latency, which is 0
// if those do not time it. It is for use in a step's Exit.
func (c *Call) Sample() int64 { return int64(c.sample) }

// Stripe returns a number that tends to be the same for calls on one processor
// and to differ between processors.
func (c *Call) Stripe() uint32 { return c.stripe }

// Restart moves Start to the present. A step calls it if its Enter has held the
// call up, so that the delay does not count as the resource's latency.
func (c *Call) Restart() { c.start = c.chain.env.Now() }

// AfterExit has f called once all steps have had their Exit. It is for the program's code,
// which should find the call's permits free.
func (c *Call) AfterExit(f func()) { c.afterExit = append(c.afterExit, f) }

// leave calls Exit on the steps that have admitted the call. Breakers come before limits, so
// a waiter that gets the call's permits meets a breaker that knows how the call ended.
func (c *Call) leave(o Outcome) {
	for i, step := range c.steps {
		step.Exit(c, &c.grants[i], o)
	}
	if c.afterExit != nil {
		c.runAfterExit()
	}
}

func (c *Call) runAfterExit() {
	pending := c.afterExit
	c.afterExit = nil
	for _, f := range pending {
		f()
	}
}
