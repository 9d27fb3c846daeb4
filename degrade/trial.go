package degrade

import (
	"time"

	"github.com/spillway-go/spillway/internal/ring"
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

// admit gives a new probe a place if one is free. If not, it returns a time
// before which none will be, unless a probe comes back.
func (t *trial) admit(now time.Duration, rule *rules.Degrade) (id uint32, fullUntil time.Duration) {
	for t.out.Len() > 0 && now-t.out.At(0).start >= rule.ProbeTimeout {
		t.out.Pop()
	}
	// If a reload has lowered probes to the number that have succeeded, one more
	// is let through, to close the breaker.
	if t.out.Len() >= max(rule.Probes-t.succeeded, 1) {
		return 0, t.out.At(0).start + rule.ProbeTimeout
	}
	t.lastID++
	t.out.Push(probe{id: t.lastID, start: now})
	return t.lastID, 0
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
