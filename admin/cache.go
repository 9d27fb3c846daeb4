package admin

import (
	"sync"
	"time"
)

const (
	// The page asks once a second, and minFreshness is a little less than that.
	minFreshness = 900 * time.Millisecond
	maxFreshness = 10 * time.Second
	// A reading is kept restFactor times as long as it took, so it uses about 1% of a processor.
	restFactor = 100
)

// A cached holds one reading of the Guard for all viewers. The longer a reading took, the longer it
// is kept, so that neither more viewers nor more resources take more time from calls.
type cached[T any] struct {
	mu      sync.Mutex
	reading *T
	version string
	expires time.Time
}

// get returns the reading, which must not be changed. If it is stale or of another version,
// read makes a new reading from the last, which at first is the zero T.
func (c *cached[T]) get(version string, read func(last *T) *T) *T {
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.reading == nil {
		c.reading = new(T)
	}
	if start := time.Now(); version != c.version || !start.Before(c.expires) {
		c.reading = read(c.reading)
		c.version = version
		c.expires = start.Add(min(max(restFactor*time.Since(start), minFreshness), maxFreshness))
	}
	return c.reading
}

func (c *cached[T]) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expires = time.Time{}
}
