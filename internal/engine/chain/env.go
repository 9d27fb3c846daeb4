package chain

import (
	"context"
	"hash/maphash"
	"strconv"
	"strings"
	"sync"
	"time"
)

// MaxName is the length in bytes of the longest name that is shown whole.
const MaxName = 256

// An Env is what the chains of one Guard share. Its fields must not change
// once a call has entered.
type Env struct {
	// Now returns the monotonic time, which is never negative.
	Now func() time.Duration
	// Seed is for the hashes of names and keys.
	Seed maphash.Seed
	// Resolve returns the plan of a resource whose chain has none.
	Resolve func(ch *Chain, resource string) *Plan
	// Custom are the program's own steps. They come last, and may panic.
	Custom []Step
	// OnDryRun is told of each error that a dry run did not enforce.
	OnDryRun func(context.Context, error)
	// Lifetime releases all waiting calls with its cause, once it has ended and they are roused.
	Lifetime context.Context

	mu      sync.Mutex
	changed chan struct{} // closed at the next WakeAll; nil if no call has asked
	alarms  sync.Pool     // not shared between Guards: channels belong to one synctest bubble
}

// WakeAll makes the waiting calls look at their plans and at Lifetime again.
func (e *Env) WakeAll() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

func (e *Env) nextChange() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	return e.changed
}

// Hash returns the number by which a name or a key is known.
func (e *Env) Hash(text string) uint64 { return maphash.String(e.Seed, text) }

// Shorten returns text as it is shown: whole, or if it is long, its beginning
// and a hash. The result shares no memory with text.
func (e *Env) Shorten(text string) string {
	if len(text) <= MaxName {
		return strings.Clone(text)
	}
	suffix := "#" + strconv.FormatUint(e.Hash(text), 16)
	return strings.ToValidUTF8(text[:MaxName-len(suffix)], "") + suffix
}
