package degrade

import (
	"sync"

	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A herald announces changes of state in the order that they happened, one at a
// time, and with no lock held.
type herald struct {
	mu         sync.Mutex
	notices    []*notice
	announcing bool
}

type notice struct {
	kind.CircuitChange
	tell  func(kind.CircuitChange)
	ready bool
}

// enqueue fixes the place of a change in the order. The circuit's lock is held.
func (h *herald) enqueue(n *notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notices = append(h.notices, n)
}

// announce reports n, now complete. If another call is reporting already, perhaps
// further up this goroutine's stack, or has an earlier change to complete, then that
// one reports n too.
func (h *herald) announce(n *notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for n.ready = true; !h.announcing && len(h.notices) > 0 && h.notices[0].ready; {
		next := h.notices[0]
		h.notices, h.announcing = h.notices[1:], true
		h.mu.Unlock()
		next.tell(next.CircuitChange)
		h.mu.Lock()
		h.announcing = false
	}
}
