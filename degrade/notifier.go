package degrade

import (
	"sync"

	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A notifier delivers changes of state in the order that they happened, one at a time, and with
// no lock held.
//
// Delivery has two parts. A call enqueues its notice while it holds the circuit's lock, which
// fixes the order. After the unlock, the call completes the notice and delivers it. A notifier has
// no goroutine of its own.
type notifier struct {
	mu         sync.Mutex
	queue      []*notice
	delivering bool // a listener is running
}

type notice struct {
	change   kind.CircuitChange
	listener func(kind.CircuitChange)
	complete bool
}

func (nt *notifier) enqueue(n *notice) {
	nt.mu.Lock()
	defer nt.mu.Unlock()
	nt.queue = append(nt.queue, n)
}

// deliver marks n as complete, and delivers the complete notices at the head of the queue.
//
// It never waits for another call. If an earlier notice is incomplete, or a listener is running,
// deliver leaves n to the call that is responsible for that. So a listener that itself changes a
// breaker's state does not deadlock: it hears of that change after it returns.
func (nt *notifier) deliver(n *notice) {
	nt.mu.Lock()
	n.complete = true
	for !nt.delivering && len(nt.queue) > 0 && nt.queue[0].complete {
		next := nt.queue[0]
		nt.queue = nt.queue[1:]
		nt.delivering = true
		nt.mu.Unlock()

		next.listener(next.change)

		nt.mu.Lock()
		nt.delivering = false
	}
	nt.mu.Unlock()
}
