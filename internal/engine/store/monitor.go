package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// calmFor is the least time between two reports that a store is back, so that one
// which fails every other request does not flood the log.
const calmFor = time.Second

// A Monitor is a store that tells when another is lost and when it is back. It learns
// that from the requests that pass through it.
type Monitor struct {
	Store Store
	// OnChange is called with the cause when the store is lost, and with nil when it is
	// back. No lock is held.
	OnChange func(cause error)

	lost atomic.Bool

	mu            sync.Mutex
	cause         error
	since, backAt time.Time
}

// Status returns why the store is lost, or nil, and since when that has been so.
func (m *Monitor) Status() (since time.Time, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.since, m.cause
}

// Do passes a request on. A store is not back until it is for all keys.
func (m *Monitor) Do(ctx context.Context, r Request) (Reply, error) {
	reply, err := m.Store.Do(ctx, r)
	if m.lost.Load() != (err != nil) && !reply.Partial && !Interrupted(ctx, err) && m.change(err) {
		m.OnChange(err)
	}
	return reply, err
}

func (m *Monitor) change(cause error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, lost := time.Now(), cause != nil
	if m.lost.Load() == lost || !lost && now.Sub(m.backAt) < calmFor {
		return false
	}
	if m.cause, m.since = cause, now; !lost {
		m.backAt = now
	}
	m.lost.Store(lost)
	return true
}

// Interrupted reports whether a request failed because its context ended.
func Interrupted(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
}
