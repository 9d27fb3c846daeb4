package entry

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/stat"
)

// A Chain is the way through one resource: its statistics, then its slots.
// A Guard keeps one for each resource; programs have no need to make their own.
// It is safe for concurrent use.
type Chain struct {
	slots  atomic.Pointer[[]Slot] // nil while paused
	now    func() time.Duration
	paused sync.Mutex
	stats  stat.Window
}

// NewChain returns a chain of slots that reads the time from now, which must
// never go back or be negative.
func NewChain(now func() time.Duration, slots []Slot) *Chain {
	ch := &Chain{now: now}
	ch.slots.Store(&slots)
	return ch
}

// Enter takes a call that arrives at the time now through the chain. If a slot
// refuses it, the error is a [*BlockError].
func (ch *Chain) Enter(ctx context.Context, resource string, now time.Duration, opts []Option) (Entry, error) {
	weight := weightOf(opts)
	if weight < 0 {
		return Entry{}, fmt.Errorf("spillway: weight %d is negative", weight)
	}
	slots := ch.slots.Load()
	if slots == nil {
		slots, now = ch.awaitResume()
	}

	c := calls.Get().(*Call)
	c.chain, c.slots, c.tickets = ch, *slots, c.tickets[:0]
	c.ctx, c.resource, c.weight = ctx, resource, weight
	c.start, c.end = now, notEnded

	if len(c.slots) > 0 {
		if block := c.enter(); block != nil {
			ch.stats.Block(now, &c.lane)
			c.release()
			return Entry{}, complete(block, resource)
		}
	}
	c.sample = ch.stats.Pass(now, &c.lane)
	return Entry{call: c, generation: c.state.Load()}, nil
}

// Pause holds up new calls until [Chain.Resume]. Pausing several chains before
// resuming any makes their changes one step, as callers see it.
func (ch *Chain) Pause() {
	ch.paused.Lock()
	ch.slots.Store(nil)
}

// Resume lets calls into a paused chain, through the given slots. Calls in
// flight exit through the slots that admitted them.
func (ch *Chain) Resume(slots []Slot) {
	ch.slots.Store(&slots)
	ch.paused.Unlock()
}

// Stats returns the chain's statistics.
func (ch *Chain) Stats() *stat.Window { return &ch.stats }

func (ch *Chain) awaitResume() (*[]Slot, time.Duration) {
	ch.paused.Lock()
	defer ch.paused.Unlock()
	return ch.slots.Load(), ch.now()
}

// complete fills in what a custom slot left out. The slot may share its error
// between calls, so it is copied.
func complete(block *BlockError, resource string) *BlockError {
	if block.Resource != "" && block.Reason != "" {
		return block
	}
	filled := *block
	filled.Resource = cmp.Or(block.Resource, resource)
	filled.Reason = cmp.Or(block.Reason, ReasonCustom)
	return &filled
}
