package adapter

import (
	"sync"
	"sync/atomic"
	"time"
)

// A ClientClock adds up the time that a handler spends waiting for its client, to send more of
// the body or to take more of the answer. Waits that overlap count once. The zero ClientClock is
// ready, and safe for concurrent use.
type ClientClock struct {
	written int // only the answer's writer uses it
	used    atomic.Bool

	mu      sync.Mutex
	pending int32
	since   time.Time
	total   time.Duration
}

// buffered is how much of an answer net/http takes without touching the connection.
const buffered = 2048

// StartWrite starts a wait if a write of n more bytes can block, and reports whether it has.
// So a short answer costs no reading of the time.
func (c *ClientClock) StartWrite(n int) bool {
	c.written = min(c.written+n, buffered+1)
	if c.written <= buffered {
		return false
	}
	c.Start()
	return true
}

// Start starts a wait, which needs a [ClientClock.Stop].
func (c *ClientClock) Start() {
	c.used.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == 0 {
		c.since = time.Now()
	}
	c.pending++
}

// Stop ends a wait.
func (c *ClientClock) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending--
	if c.pending == 0 {
		c.total += time.Since(c.since)
	}
}

// Total returns the time waited so far.
func (c *ClientClock) Total() time.Duration {
	if !c.used.Load() {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending > 0 {
		return c.total + time.Since(c.since)
	}
	return c.total
}
