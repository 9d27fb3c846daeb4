package entry

import (
	"context"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A Call is what a [Slot] knows of a call. Its times are monotonic, and count
// from the creation of the Guard.
type Call chain.Call

func (c *Call) inner() *chain.Call { return (*chain.Call)(c) }

// Context returns the context that was given to Entry.
func (c *Call) Context() context.Context { return c.inner().Context() }

// Resource returns the name that was given to Entry.
func (c *Call) Resource() string { return c.inner().Resource() }

// Weight returns the number of permits that the call asked for.
func (c *Call) Weight() int { return int(c.inner().Weight()) }

// Attr returns the value of an attribute, or "" if the call lacks it.
func (c *Call) Attr(name string) string { return c.inner().Attr(chain.CanonicalAttr(name)) }

// Priority returns the call's level: its own, or else the level that priority rules give it.
func (c *Call) Priority() Level { return c.inner().Level() }

// Start returns when the rules admitted the call, after any waiting.
func (c *Call) Start() time.Duration { return c.inner().Start() }

// Latency returns the time from Start to the call's exit, for use in a slot's
// Exit. It is 0 for an untimed call.
func (c *Call) Latency() time.Duration { return c.inner().Latency() }

// Restart moves Start to the present. A slot calls it if its Enter has held the
// call up, so that the delay does not count as the resource's latency.
func (c *Call) Restart() { c.inner().Restart() }
