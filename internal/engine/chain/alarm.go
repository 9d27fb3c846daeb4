package chain

import (
	"context"
	"time"
)

// An alarm is the [Waker] of a call that sleeps. A ring that is left over from its last
// call only makes the next one check its place once more.
type alarm struct {
	ring  chan struct{} // with room for one
	timer *time.Timer   // needs no stopping: it costs nothing while no call sleeps
}

func (e *Env) takeAlarm() *alarm {
	if a, ok := e.alarms.Get().(*alarm); ok {
		return a
	}
	return &alarm{ring: make(chan struct{}, 1), timer: time.NewTimer(0)}
}

func (a *alarm) Wake() {
	select {
	case a.ring <- struct{}{}:
	default:
	}
}

// sleep returns after some time, or when there is reason to look sooner.
func (a *alarm) sleep(ctx context.Context, longest time.Duration, changed <-chan struct{}) {
	a.timer.Reset(longest)
	select {
	case <-a.ring:
	case <-a.timer.C:
	case <-changed:
	case <-ctx.Done():
	}
}
