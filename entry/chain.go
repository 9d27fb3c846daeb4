package entry

import (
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
	custom []Slot
	paused sync.Mutex
	stats  stat.Window
}

// NewChain returns a chain that has only the custom slots, until [Chain.Resume]
// gives it rules. It reads the time from now, which must never be negative.
func NewChain(now func() time.Duration, custom []Slot) *Chain {
	ch := &Chain{now: now, custom: custom}
	ch.slots.Store(&noRules)
	return ch
}

var noRules []Slot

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
	c.chain, c.slots = ch, *slots
	c.weight, c.start, c.end = weight, now, notEnded
	c.tickets = c.tickets[:0]
	c.onAdmit = c.onAdmit[:0]

	for _, slot := range c.slots {
		ticket, block := slot.Enter(c)
		if block != nil {
			c.leave(Blocked)
			return Entry{}, ch.refuse(c, block)
		}
		c.tickets = append(c.tickets, ticket)
	}
	if len(ch.custom) > 0 {
		if block := c.enterCustom(ctx, resource); block != nil {
			return Entry{}, ch.refuse(c, block)
		}
	}
	for _, confirm := range c.onAdmit {
		confirm(c)
	}
	c.sample = ch.stats.Pass(c.start, &c.lane)
	return Entry{call: c, generation: c.state.Load()}, nil
}

// Pause holds up new calls until [Chain.Resume]. Pausing several chains before
// resuming any makes their changes one step, as callers see it.
func (ch *Chain) Pause() {
	ch.paused.Lock()
	ch.slots.Store(nil)
}

// Resume lets calls into a paused chain, through the slots of its rules and then
// the custom ones. Calls in flight exit through the slots that admitted them.
func (ch *Chain) Resume(rules []Slot) {
	ch.slots.Store(&rules)
	ch.paused.Unlock()
}

// Stats returns the chain's statistics.
func (ch *Chain) Stats() *stat.Window { return &ch.stats }

func (ch *Chain) awaitResume() (*[]Slot, time.Duration) {
	ch.paused.Lock()
	defer ch.paused.Unlock()
	return ch.slots.Load(), ch.now()
}

func (ch *Chain) refuse(c *Call, block *BlockError) error {
	ch.stats.Block(c.start, &c.lane)
	calls.Put(c)
	return block
}
