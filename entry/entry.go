// Package entry is one call through a Guard: its options, the [Entry] that
// ends it, and the [BlockError] that says why it was refused.
//
// To add a check of your own to every call, implement [Slot].
package entry

import (
	"context"
	"errors"
)

// An Entry is an admitted call, which lasts until [Entry.Exit].
//
// It is a small value that may be copied, and used from any goroutine. Its
// methods do nothing once the call has exited, and nothing on the zero Entry,
// which is what a blocked call gets.
type Entry struct {
	call       *Call
	generation uint64
}

// A Call's state is one word, so that an Entry can tell in one step whether
// the pooled Call is still its own and change it if so. The low bits are marks;
// the rest is the generation, which Exit increases.
const (
	markFailed = 1 << iota
	markIgnored
	markCanceled
	markBlockedInside
	nextGeneration
	marks = nextGeneration - 1
)

// Exit ends the call and frees the permits that it holds.
func (e Entry) Exit() {
	marked, ok := e.end()
	if !ok {
		return
	}
	// The count comes first, so that it never shows more calls in flight than a
	// limit allows.
	c, stats := e.call, &e.call.chain.stats
	if c.sample != 0 {
		stats.Time(c.End(), c.Latency(), c.sample)
	}
	if marked&markFailed != 0 {
		stats.Fail(c.End(), c.lane)
	}
	stats.Exit(c.lane)
	outcome := outcomeOf(marked)
	c.leave(outcome)
	if len(c.chain.custom) > 0 {
		c.leaveCustom(0, outcome)
	}
	calls.Put(c)
}

// end makes every copy of e stale, and returns the call's marks. It reports
// false if they were stale already.
func (e Entry) end() (marked uint64, ok bool) {
	for e.call != nil {
		state := e.call.state.Load()
		if state&^marks != e.generation {
			break
		}
		if e.call.state.CompareAndSwap(state, e.generation+nextGeneration) {
			return state & marks, true
		}
	}
	return 0, false
}

// Fail marks the call as failed, unless err is nil. The call still needs [Entry.Exit].
//
// [context.Canceled] and [ErrBlocked] say nothing about the resource's health,
// so they count as neither a failure nor a success.
func (e Entry) Fail(err error) {
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		e.mark(markCanceled)
	case errors.Is(err, ErrBlocked):
		e.mark(markBlockedInside)
	default:
		e.mark(markFailed)
	}
}

// Ignore leaves the call out of circuit breakers, even if it has failed.
// The call still needs [Entry.Exit].
func (e Entry) Ignore() { e.mark(markIgnored) }

func (e Entry) mark(mark uint64) {
	for e.call != nil {
		state := e.call.state.Load()
		if state&^marks != e.generation || e.call.state.CompareAndSwap(state, state|mark) {
			return
		}
	}
}

func outcomeOf(marked uint64) Outcome {
	switch {
	case marked == 0:
		return Succeeded
	case marked&markIgnored != 0:
		return Ignored
	case marked&markFailed != 0:
		return Failed
	case marked&markCanceled != 0:
		return Canceled
	}
	return Ignored
}
