package degrade

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/ring"
	"github.com/spillway-go/spillway/rules"
)

// A trial is what a half-open breaker knows of its probes.
type trial struct {
	out       ring.Queue[probe] // the probes that hold a place, oldest first
	succeeded int
	lastID    uint32
}

type probe struct {
	id    uint32
	start time.Duration
}

// fullUntil returns a time before which no place is free, unless a probe comes back.
func (t *trial) fullUntil(rule *rules.Degrade) time.Duration {
	// If a reload has lowered probes to the number that have succeeded, one more
	// is let through, to close the breaker.
	surplus := t.out.Len() - max(rule.Probes-t.succeeded, 1)
	if surplus < 0 {
		return 0
	}
	return t.out.At(surplus).start + rule.ProbeTimeout
}

// admit gives a free place to a new probe.
func (t *trial) admit(now time.Duration, rule *rules.Degrade) (id uint32) {
	for t.out.Len() > 0 && now-t.out.At(0).start >= rule.ProbeTimeout {
		t.out.Pop()
	}
	t.lastID++
	t.out.Push(probe{id: t.lastID, start: now})
	return t.lastID
}

// release frees a probe's place, unless it has timed out already.
func (t *trial) release(id uint32) {
	for i := t.out.Len() - 1; i >= 0; i-- {
		if t.out.At(i).id == id {
			t.out.Remove(i)
			return
		}
	}
}

func (t *trial) clear() {
	t.out.Clear()
	t.succeeded = 0
}
