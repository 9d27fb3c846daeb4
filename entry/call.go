package entry

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Call is what a [Slot] knows of a call. Its times are monotonic, and count
// from the creation of the Guard.
type Call struct {
	state atomic.Uint64 // the generation and marks; see Entry

	chain   *Chain
	slots   []Slot   // the slots of the rules, when the call entered
	tickets []Ticket // one for each of them that has admitted the call
	custom  []Ticket // the same, for custom slots
	onAdmit []func(*Call)

	ctx      context.Context // these two are set only for custom slots
	resource string

	weight     int
	start, end time.Duration
	sample     uint32 // the weight of its latency in the statistics
	lane       uint32 // kept from call to call
}

const notEnded = -1

// calls hands a processor the Call that it used last, which is also what keeps
// a lane with a processor.
var calls = sync.Pool{New: func() any {
	// Room for a whole cache line of tickets keeps two Calls from sharing one.
	return &Call{lane: rand.Uint32(), tickets: make([]Ticket, 0, 8)}
}}

// Context returns the context that was given to Entry.
func (c *Call) Context() context.Context { return c.ctx }

// Resource returns the name that was given to Entry.
func (c *Call) Resource() string { return c.resource }

// Weight returns the number of permits that the call takes.
func (c *Call) Weight() int { return c.weight }

// Start returns when the call entered.
func (c *Call) Start() time.Duration { return c.start }

// End returns when the call exited, for use in a slot's Exit. The clock is read
// only if someone asks, and only once.
func (c *Call) End() time.Duration {
	if c.end == notEnded {
		c.end = c.chain.now()
	}
	return c.end
}

// Latency returns the time from Start to End, for use in a slot's Exit.
func (c *Call) Latency() time.Duration { return c.End() - c.start }

// Lane returns a number that tends to be the same for calls on one processor
// and to differ between processors. A slot can use it to shard a busy counter.
func (c *Call) Lane() uint32 { return c.lane }

// Restart moves Start to the present. A slot calls it if its Enter has held the
// call up, so that the delay does not count as the resource's latency.
func (c *Call) Restart() { c.start = c.chain.now() }

// Defer is for a slot whose grant must be provisional while a later slot could
// still block the call. If one could, Defer reports true, and confirm is called
// should none do so.
func (c *Call) Defer(confirm func(*Call)) bool {
	if len(c.tickets) == len(c.slots)-1 && len(c.chain.custom) == 0 {
		return false
	}
	c.onAdmit = append(c.onAdmit, confirm)
	return true
}

// leave calls Exit on the rules' slots that have admitted the call. It goes
// backwards, so that permits are free before a breaker's listeners run.
func (c *Call) leave(o Outcome) {
	for i, t := range slices.Backward(c.tickets) {
		c.slots[i].Exit(c, t, o)
	}
}
