// Package entry is one call through a Guard: its options, the [Entry] that
// ends it, and the [BlockError] that says why it was refused.
//
// To add a check of your own to every call, implement [Slot].
package entry

import (
	"context"
	"errors"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// An Entry is an admitted call, which lasts until [Entry.Exit].
//
// It is a small value that may be copied, and used from any goroutine. Its
// methods do nothing once the call has exited, and nothing on the zero Entry,
// which is what a blocked call gets.
type Entry chain.Handle

// Exit ends the call and frees the permits that it holds.
func (e Entry) Exit() { chain.Handle(e).Exit() }

// Fail marks the call as failed, unless err is nil. The call still needs [Entry.Exit].
//
// [context.Canceled] and [ErrBlocked] say nothing about the resource's health,
// so they count as neither a failure nor a success.
func (e Entry) Fail(err error) {
	if err != nil {
		e.fail(err)
	}
}

func (e Entry) fail(err error) {
	switch {
	case errors.Is(err, context.Canceled):
		chain.Handle(e).Mark(chain.MarkCanceled)
	case errors.Is(err, ErrBlocked):
		chain.Handle(e).Mark(chain.MarkBlockedInside)
	default:
		chain.Handle(e).Mark(chain.MarkFailed)
	}
}

// Ignore leaves the call out of circuit breakers, even if it has failed.
// The call still needs [Entry.Exit].
func (e Entry) Ignore() { chain.Handle(e).Mark(chain.MarkIgnored) }

// Untimed keeps the call's outcome but not its latency, as suits a stream. The
// call is left out of the quantiles, and is never slow.
func (e Entry) Untimed() { chain.Handle(e).Mark(chain.MarkUntimed) }

// Settle gives the call's true weight, once it is known: the tokens used, say, or
// 0 for a good login. Rate rules that count weight get the difference back at
// once, or go into debt for it. It may be called again; a negative n does nothing.
func (e Entry) Settle(n int) {
	if n >= 0 {
		chain.Handle(e).Settle(int64(n))
	}
}

// Waited returns how long the call waited before it was admitted. Unlike the other
// methods, it works after Exit too.
func (e Entry) Waited() time.Duration { return chain.Handle(e).Waited() }

// Quota returns the present state of the tightest rate rule that admitted the call:
// the one with the fewest permits left. It reports false if there is none. Dry
// runs and relate rules do not count.
func (e Entry) Quota() (Quota, bool) {
	q, ok := chain.Handle(e).Quota()
	return Quota(q), ok
}

// A Quota is what a limit allows one key.
type Quota struct {
	// Limit is the most permits that can be free at once: a window's count, what a
	// bucket admits in one burst, or a concurrency limit.
	Limit int64
	// Remaining is how many are free now.
	Remaining int64
	// Reset is how long until all are free, if no more are used. It is 0 for a
	// concurrency limit.
	Reset time.Duration
}
