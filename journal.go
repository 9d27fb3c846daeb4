package spillway

import (
	"slices"
	"sync"
	"time"

	"github.com/spillway-go/spillway/internal/engine/ring"
)

// keptEvents is how many events of each kind a Guard remembers.
const keptEvents = 50

// A PastEvent is an event and when it happened.
type PastEvent struct {
	Event
	Time time.Time
}

// Events returns the last 50 events of each kind, oldest first.
func (g *Guard) Events() []PastEvent { return g.reporter.journal.list() }

// A journal keeps the kinds apart, so that a flood of breakers hides no refused document.
type journal struct {
	mu     sync.Mutex
	added  int
	byKind map[EventKind]*ring.Queue[numberedEvent]
}

type numberedEvent struct {
	PastEvent
	number int
}

func (j *journal) add(e Event) {
	j.mu.Lock()
	defer j.mu.Unlock()

	kept := j.byKind[e.Kind]
	switch {
	case kept == nil:
		if j.byKind == nil {
			j.byKind = make(map[EventKind]*ring.Queue[numberedEvent])
		}
		kept = new(ring.Queue[numberedEvent])
		j.byKind[e.Kind] = kept
	case kept.Len() == keptEvents:
		kept.Pop()
	}
	j.added++
	kept.Push(numberedEvent{PastEvent{e, time.Now()}, j.added})
}

func (j *journal) list() []PastEvent {
	var all []numberedEvent
	j.mu.Lock()
	for _, kept := range j.byKind {
		for i := range kept.Len() {
			all = append(all, *kept.At(i))
		}
	}
	j.mu.Unlock()

	slices.SortFunc(all, func(a, b numberedEvent) int { return a.number - b.number })
	list := make([]PastEvent, len(all))
	for i, e := range all {
		list[i] = e.PastEvent
	}
	return list
}
