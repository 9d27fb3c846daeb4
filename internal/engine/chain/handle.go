package chain

import (
	"runtime"
	"time"
)

// A Handle is the caller's hold on an admitted call. It may be copied and used
// from any goroutine. Once the call has exited it does nothing, nor does the zero
// Handle.
type Handle struct {
	call       *Call
	generation uint64
	waited     time.Duration
}

// A Mark is something that the caller has said of a call.
//
// A Call's state is one word, so that a Handle can tell in one step whether the
// pooled Call is still its own and change it if so. The low bits are the marks;
// the rest is the generation, which Exit increases.
type Mark uint64

// The marks.
const (
	MarkFailed Mark = 1 << iota
	MarkIgnored
	MarkCanceled
	MarkBlockedInside
	MarkUntimed
	MarkWithdrawn // it was blocked outside the Guard after all, and gives everything back
	markStopped
	markDiscounted
	markSettled
	markBusy // a method is using the Call, and Exit must wait for it

	nextGeneration = 1 << iota
	marks          = nextGeneration - 1
)

// Waited returns how long the call spent in queues.
func (h Handle) Waited() time.Duration { return h.waited }

// InFlight reports whether the call has yet to exit.
func (h Handle) InFlight() bool { return h.call != nil && h.call.state.Load()&^marks == h.generation }

// Exit ends the call.
func (h Handle) Exit() {
	c := h.call
	if c == nil {
		return
	}
	outcome := Succeeded
	if !c.state.CompareAndSwap(h.generation, h.generation+nextGeneration) {
		marked, ok := h.lock()
		if !ok {
			return
		}
		c.state.Store(h.generation + nextGeneration)
		outcome = c.conclude(marked)
	}

	// The count comes first, so that it never shows more calls in flight than a
	// limit allows.
	stats := c.chain.stats
	if c.sample != 0 {
		stats.Time(c.End(), c.Latency(), c.sample)
	}
	stats.Exit(c.stripe)
	c.leave(outcome)
	if c.ctx == nil {
		calls.Put(c)
		return
	}
	if len(c.chain.env.Custom) > 0 {
		c.leaveCustom(0, outcome)
	}
	c.release()
}

// conclude acts on the marks of a call that is exiting.
func (c *Call) conclude(marked Mark) Outcome {
	if marked&markStopped != 0 {
		c.start = c.End() - c.latency
	}
	if marked&markDiscounted != 0 {
		c.start = min(c.start+c.discount, c.End())
	}
	if marked&MarkUntimed != 0 {
		c.start, c.sample = c.End(), 0
	}
	if marked&MarkFailed != 0 {
		c.chain.stats.Fail(c.End(), c.stripe)
	}
	switch {
	case marked&MarkWithdrawn != 0:
		return Blocked
	case marked&MarkIgnored != 0:
		return Ignored
	case marked&MarkFailed != 0:
		return Failed
	case marked&MarkCanceled != 0:
		return Canceled
	case marked&MarkBlockedInside != 0:
		return Ignored
	}
	return Succeeded
}

// StopClock ends the call's latency now, though it stays in flight.
func (h Handle) StopClock() {
	if _, ok := h.lock(); ok {
		h.call.latency = h.call.chain.env.Now() - h.call.start
		h.Mark(markStopped)
		h.unlock()
	}
}

// Discount takes time for which the call waited for its own caller off its latency.
func (h Handle) Discount(d time.Duration) {
	if _, ok := h.lock(); ok {
		h.call.discount = d
		h.Mark(markDiscounted)
		h.unlock()
	}
}

// Mark adds a mark to the call.
func (h Handle) Mark(m Mark) {
	for h.call != nil {
		state := h.call.state.Load()
		if state&^marks != h.generation || h.call.state.CompareAndSwap(state, state|uint64(m)) {
			return
		}
	}
}

// lock takes the Call for the sole use of one method, and returns its marks. It
// reports false if the call has exited.
func (h Handle) lock() (marked Mark, ok bool) {
	for h.call != nil {
		switch state := h.call.state.Load(); {
		case state&^marks != h.generation:
			return 0, false
		case Mark(state)&markBusy != 0:
			runtime.Gosched()
		case h.call.state.CompareAndSwap(state, state|uint64(markBusy)):
			return Mark(state & marks), true
		}
	}
	return 0, false
}

func (h Handle) unlock() { h.call.state.And(^uint64(markBusy)) }
