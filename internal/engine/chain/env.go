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

// An Env is what the chains of one Guard share. Its fields must not change once a call has entered.
type Env struct {
	// Now returns the monotonic time, which is never negative.
	Now func() time.Duration
	// Seed is for the hashes of names and keys.
	Seed maphash.Seed
	// Resolve returns the plan of a resource whose chain has none.
	Resolve func(ch *Chain, resource string) *Plan
	// Custom are the program's own steps. They come after the rules, and may panic.
	Custom []Step
	// OnDryRun is told of each error that a dry run did not enforce.
	OnDryRun func(context.Context, error)
	// Lifetime ends when the Guard closes. After the next [Env.WakeAll], each waiting call then
	// returns the context's cause.
	Lifetime context.Context

	mu      sync.Mutex
	wakeAll chan struct{} // the next WakeAll closes it; nil until a call waits
	alarms  sync.Pool     // each Env has its own, because a channel belongs to one synctest bubble
}

// WakeAll makes every waiting call look again at its plan and at Lifetime.
func (e *Env) WakeAll() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.wakeAll != nil {
		close(e.wakeAll)
		e.wakeAll = nil
	}
}

// nextWakeAll returns a channel that the next [Env.WakeAll] closes.
func (e *Env) nextWakeAll() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.wakeAll == nil {
		e.wakeAll = make(chan struct{})
	}
	return e.wakeAll
}

// Hash returns the number by which a name or a key is known.
func (e *Env) Hash(text string) uint64 { return maphash.String(e.Seed, text) }

// Shorten returns text as it is shown: whole, or if it is longer than [MaxName], its beginning and
// a hash. The result shares no memory with text.
func (e *Env) Shorten(text string) string {
	if len(text) <= MaxName {
		return strings.Clone(text)
	}
	suffix := "#" + strconv.FormatUint(e.Hash(text), 16)
	return strings.ToValidUTF8(text[:MaxName-len(suffix)], "") + suffix
}
