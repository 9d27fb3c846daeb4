package rig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
)

// A Caller is one call to Entry on a goroutine of its own, on a fake clock. If it is
// admitted, it stays in flight until the test exits it.
type Caller struct {
	entry.Entry
	Cancel context.CancelFunc
	Done   chan struct{} // closed once the call is decided, and Entry, Err and Took are set
	Err    error
	Took   time.Duration

	tb testing.TB
}

// Start returns once a call to A has been decided or is waiting.
func (r *Rig) Start(opts ...entry.Option) *Caller { return r.StartIn(r.T.Context(), "A", opts...) }

// StartIn is [Rig.Start] for any context and resource.
func (r *Rig) StartIn(ctx context.Context, resource string, opts ...entry.Option) *Caller {
	ctx, cancel := context.WithCancel(ctx)
	c := &Caller{Cancel: cancel, Done: make(chan struct{}), tb: r.T}
	go func() {
		defer close(c.Done)
		start := time.Now()
		c.Entry, c.Err = r.Entry(ctx, resource, opts...)
		c.Took = time.Since(start)
	}()
	synctest.Wait()
	return c
}

// StartMany starts n calls to A, one after the other.
func (r *Rig) StartMany(n int, opts ...entry.Option) (callers []*Caller) {
	for range n {
		callers = append(callers, r.Start(opts...))
	}
	return callers
}

// Outcome says what has become of the call: "waiting", or its result and how long
// that took, as in "admitted 1s", "rate 0s" or "context canceled 200ms".
func (c *Caller) Outcome() string {
	synctest.Wait()
	select {
	case <-c.Done:
	default:
		return "waiting"
	}
	if block, ok := errors.AsType[*entry.BlockError](c.Err); ok {
		return fmt.Sprintf("%s %v", block.Reason, c.Took)
	}
	if c.Err != nil {
		return fmt.Sprintf("%v %v", c.Err, c.Took)
	}
	return fmt.Sprint("admitted ", c.Took)
}

// Expect expects the callers to have these outcomes, joined by commas.
func Expect(want string, callers ...*Caller) {
	tb := callers[0].tb
	tb.Helper()
	outcomes := make([]string, len(callers))
	for i, c := range callers {
		outcomes[i] = c.Outcome()
	}
	if got := strings.Join(outcomes, ", "); got != want {
		tb.Fatalf("outcomes:\n got %s\nwant %s", got, want)
	}
}

// Advance moves the fake clock, and lets the calls that are due by then finish.
func Advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
