package chain

import (
	"context"
	"slices"
	"time"
)

// A dryRun is an error that was not enforced.
type dryRun struct {
	step Step
	err  error
}

// enter is [Chain.Enter] for a plan that needs a walk, or is not known.
func (c *Call) enter(ctx context.Context, plan *Plan, opts []Option) (Handle, error) {
	c.prepare(ctx, plan, opts)
	err := c.walk()
	if err != errPostponed { //nolint:errorlint // It is never wrapped.
		return c.finish(0, err)
	}
	err = c.wait()
	return c.finish(c.start-c.waiting.arrival, err)
}

// prepare makes the call ready for its first walk. The plan may be nil.
func (c *Call) prepare(ctx context.Context, plan *Plan, opts []Option) {
	if plan == nil {
		plan = c.chain.env.Resolve(c.chain, c.resource)
		c.Restart() // a reload may have held it up
	}
	c.describe(ctx, plan, opts)
	c.dryRuns, c.custom, c.waiting.arrival = c.dryRuns[:0], c.custom[:0], c.start
	c.interrupted, c.StoreLost = false, false
}

// finish acts on what the rules have decided.
func (c *Call) finish(waited time.Duration, err error) (Handle, error) {
	ch, h := c.chain, Handle{call: c, generation: c.state.Load(), waited: waited}
	if err == nil && len(ch.env.Custom) > 0 || len(c.dryRuns) > 0 {
		err = c.runUserCode(err)
	}
	if err == nil {
		c.sample = ch.stats.Pass(c.start, &c.stripe)
		return h, nil
	}
	if !c.interrupted {
		ch.stats.Block(c.start, &c.stripe)
	}
	c.release()
	return Handle{}, err
}

// walk takes the call through the links of its plan. Unless all admit it, they
// get their grants back.
//
// It goes on past a step that postpones the call, so that a call is not kept
// waiting for one rule when another is known to block it.
func (c *Call) walk() (result error) {
	links, index := c.plan.links, c.plan.index
	count := len(links)
	if index != nil {
		c.candidates = index.Candidates(c, c.candidates)
		count = len(c.candidates)
	}
	if count > len(c.grants) {
		c.grants = make([]Grant, count)
	}
	c.steps, c.waiting.next.queue = c.applied[:0], nil

	for i := range count {
		if index != nil {
			i = c.candidates[i]
		}
		link := &links[i]
		if link.Last && result != nil || link.Applies != nil && !link.Applies(c) || link.DryRun && c.failedDryRun(link.Step) {
			continue
		}
		g := &c.grants[len(c.steps)]
		g.Place = nil
		switch err := link.Step.Enter(c, g); {
		case err == nil:
			c.steps = append(c.steps, link.Step)
			c.applied = c.steps
		case err == errPostponed: //nolint:errorlint // It is never wrapped.
			if result = err; c.waiting.next.link == nil { // its queue is the one chosen so far
				c.waiting.next.link = link
			}
		case link.DryRun && !c.interrupted:
			c.dryRuns = append(c.dryRuns, dryRun{link.Step, err})
		default:
			c.withdraw()
			return err
		}
	}
	if result != nil {
		c.yieldPlaces()
		c.withdraw()
	}
	return result
}

// withdraw returns the grants of a walk, but for those that a place accounts for.
func (c *Call) withdraw() {
	for i, step := range slices.Backward(c.steps) {
		if g := &c.grants[i]; g.Place == nil {
			step.Exit(c, g, Blocked)
		}
	}
	c.steps, c.end = nil, notEnded // a step may have asked for the end, but the call may go on
}

// Interrupt returns the result for a step's Enter if the call's context has ended.
func (c *Call) Interrupt() error {
	c.interrupted = true
	return c.ctx.Err()
}

// GrantOf returns the grant of a step that has admitted the call on this walk, or nil.
func (c *Call) GrantOf(step Step) *Grant {
	if i := slices.Index(c.steps, step); i >= 0 {
		return &c.grants[i]
	}
	return nil
}

func (c *Call) failedDryRun(step Step) bool {
	return slices.ContainsFunc(c.dryRuns, func(d dryRun) bool { return d.step == step })
}

// runUserCode reports the dry runs, and asks the custom steps unless the rules
// have given an error. If one blocks or anything panics, all grants go back.
func (c *Call) runUserCode(err error) error {
	env, admitted := c.chain.env, false
	defer func() {
		if !admitted {
			c.leave(Blocked)
			c.leaveCustom(0, Blocked)
		}
	}()
	for _, d := range c.dryRuns {
		env.OnDryRun(c.ctx, d.err)
	}
	if err != nil {
		return err
	}
	if len(c.dryRuns) > 0 {
		c.Restart()
	}
	for i, step := range env.Custom {
		c.custom = slices.Grow(c.custom, 1)
		if err := step.Enter(c, &c.custom[:i+1][i]); err != nil {
			return err
		}
		c.custom = c.custom[:i+1]
	}
	c.end, admitted = notEnded, true // a step may have asked for the end too early
	return nil
}

// leaveCustom calls Exit on the custom steps that admitted the call, from the
// given one on, even if one of them panics.
func (c *Call) leaveCustom(next int, o Outcome) {
	defer func() {
		if next < len(c.custom) {
			c.leaveCustom(next+1, o)
		}
	}()
	for ; next < len(c.custom); next++ {
		c.chain.env.Custom[next].Exit(c, &c.custom[next], o)
	}
}

// release returns the call to the pool.
func (c *Call) release() {
	c.ctx = nil
	calls.Put(c)
}
