package chain

import (
	"context"
	"iter"
	"slices"
	"time"
)

// An Attempt takes a call through its chain as [Chain.Enter] does, but never sleeps: it
// returns to its caller instead, who moves the clock. It may be used again after [Attempt.End].
type Attempt struct {
	call   *Call
	waker  Waker
	err    error
	queued []*Link // where the call has waited
}

// Begin takes a call, whose weight must not be negative, on its first walk.
func (a *Attempt) Begin(ctx context.Context, ch *Chain, resource string, opts []Option, waker Waker) {
	c := calls.Get().(*Call)
	c.chain, c.resource, c.weight, c.start, c.end = ch, resource, weightOf(opts), ch.env.Now(), notEnded
	c.prepare(ctx, ch.plan.Load(), opts)
	*a = Attempt{call: c, waker: waker, err: c.walk(), queued: a.queued[:0]}
	if a.postponed() {
		c.beginWait()
	}
}

func (a *Attempt) postponed() bool { return a.err == errPostponed } //nolint:errorlint // It is never wrapped.

// Step takes the call as far as it can go at present, and reports whether that decides it.
// If not, the next Step is due once the call has been woken, or else at the time next.
func (a *Attempt) Step() (decided bool, next time.Duration) {
	w := &a.call.waiting
	for a.postponed() {
		next, a.err = a.call.advance(a.waker)
		if !a.postponed() {
			a.call.endWait()
		} else if w.awaited != nil {
			if !slices.Contains(a.queued, w.next.link) {
				a.queued = append(a.queued, w.next.link)
			}
			return false, next
		}
	}
	return true, 0
}

// Call returns the call, which is valid until [Attempt.End].
func (a *Attempt) Call() *Call { return a.call }

// Err returns the error that blocks a decided call, or nil.
func (a *Attempt) Err() error { return a.err }

// Waited returns how long a decided call has waited.
func (a *Attempt) Waited() time.Duration { return a.call.start - a.call.waiting.arrival }

// A LinkResult is what became of a call at one link, unless that blocked it.
type LinkResult struct {
	// Waited is set if the call waited in the link's queue.
	Waited bool
	// WouldBlock is set if the link is a dry run that refused it.
	WouldBlock bool
}

// Links returns the links of the call's plan, whether or not they apply. They must not be modified.
func (a *Attempt) Links() []Link { return a.call.plan.links }

// Results yields each link that applies to a decided call, also past one that blocked it.
func (a *Attempt) Results() iter.Seq2[*Link, LinkResult] {
	return func(yield func(*Link, LinkResult) bool) {
		c, links := a.call, a.Links()
		count := len(links)
		if c.plan.index != nil {
			count = len(c.candidates)
		}
		for i := range count {
			if c.plan.index != nil {
				i = c.candidates[i]
			}
			link := &links[i]
			if link.Applies != nil && !link.Applies(c) {
				continue
			}
			if !yield(link, LinkResult{slices.Contains(a.queued, link), link.DryRun && c.failedDryRun(link.Step)}) {
				return
			}
		}
	}
}

// End returns what [Chain.Enter] would for a decided call.
func (a *Attempt) End() (Handle, error) {
	return a.call.finish(a.Waited(), a.err)
}
