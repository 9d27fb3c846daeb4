package overload

import (
	"math"
	"runtime/debug"
	"time"
)

// After a collection there is none for shortestRest, nor for restFactor times as long as it
// took. Memory that is no garbage so costs little, however large the heap.
const (
	shortestRest = 3 * time.Second
	restFactor   = 20
)

var freeMemory = debug.FreeOSMemory

// reclaim has garbage collected and returned to the system, unless it is too soon. A process
// that takes no calls allocates too little to collect, and would go on shedding for minutes
// for memory that it does not need.
func (m *Monitor) reclaim() {
	start, next := m.Now(), m.nextReclaim.Load()
	if start < time.Duration(next) || !m.nextReclaim.CompareAndSwap(next, math.MaxInt64) {
		return
	}
	m.goroutines.Go(func() { // it can take seconds, in which readings must go on
		freeMemory()
		end := m.Now()
		m.nextReclaim.Store(int64(end + max(shortestRest, restFactor*(end-start))))
	})
}
