package simulate

import (
	"container/heap"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A flight is a call that has arrived: it is waiting, or else under way.
type flight struct {
	*call
	source  chain.Source
	attempt chain.Attempt
	handle  chain.Handle
	running bool
	offset  time.Duration // of its arrival, on the chart

	agenda   *agenda
	due      time.Duration
	position int  // in the agenda, or -1
	woken    bool // a queue has woken it since its step began
}

// Wake implements [chain.Waker].
func (f *flight) Wake() {
	f.woken = true
	if f.position >= 0 && !f.running {
		f.due = f.agenda.now
		heap.Fix(f.agenda, f.position)
	}
}

// An agenda is the virtual clock, and a heap of the flights by when each is next due.
type agenda struct {
	now     time.Duration // since the Unix epoch
	flights []*flight
	size    int // of their calls
}

func (a *agenda) add(f *flight, due time.Duration) {
	f.due = max(due, a.now)
	heap.Push(a, f)
}

// next moves the clock to the first flight that is due by a time and returns it, or else nil.
func (a *agenda) next(by time.Duration) *flight {
	if len(a.flights) == 0 || a.flights[0].due > by {
		return nil
	}
	f := heap.Pop(a).(*flight)
	a.now = f.due
	return f
}

func (a *agenda) Len() int { return len(a.flights) }

// Less puts an exit ahead of a timeout at the same instant, so that the waiter gets the permit.
func (a *agenda) Less(i, j int) bool {
	switch x, y := a.flights[i], a.flights[j]; {
	case x.due != y.due:
		return x.due < y.due
	case x.running != y.running:
		return x.running
	default:
		return x.line < y.line
	}
}

func (a *agenda) Swap(i, j int) {
	x, y := a.flights[i], a.flights[j]
	a.flights[i] = y
	a.flights[j] = x
	x.position = j
	y.position = i
}

func (a *agenda) Push(x any) {
	f := x.(*flight)
	f.position = len(a.flights)
	a.flights = append(a.flights, f)
	a.size += f.size + flightSize
}

func (a *agenda) Pop() any {
	last := len(a.flights) - 1
	f := a.flights[last]
	f.position = -1
	a.flights[last] = nil
	a.flights = a.flights[:last]
	a.size -= f.size + flightSize
	return f
}
