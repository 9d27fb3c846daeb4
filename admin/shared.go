package admin

import (
	"sync"
	"time"
)

const (
	// A little under the second at which the page asks.
	minFreshness = 900 * time.Millisecond
	maxFreshness = 10 * time.Second
	// restFactor keeps a kind of reading to a hundredth of one processor.
	restFactor = 100
)

// A shared holds a reading of the Guard for all who ask. The longer it took, the longer it
// is kept, so neither more viewers nor more resources take more time from calls.
type shared[T any] struct {
	mu      sync.Mutex
	reading *T
	version string
	expires time.Time
}

// get returns the reading, which must not be changed. If it is stale or of another version,
// read makes a new one from the last, which at first is the zero T.
func (s *shared[T]) get(version string, read func(last *T) *T) *T {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.reading == nil {
		s.reading = new(T)
	}
	if start := time.Now(); version != s.version || !start.Before(s.expires) {
		s.reading, s.version = read(s.reading), version
		s.expires = start.Add(min(max(restFactor*time.Since(start), minFreshness), maxFreshness))
	}
	return s.reading
}

func (s *shared[T]) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expires = time.Time{}
}
