package cluster

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// ticksPerTimeout is how many ticks of the stopwatch make a timeout. A starved process gets at least
// that many chances to read a reply.
const ticksPerTimeout = 8

// A stopwatch adds up the time that is spent waiting for Redis.
//
// The wall clock would also count the time for which this process was too busy to send a
// request or to read its reply. A healthy Redis would then be given up just when the
// limits matter most. So the stopwatch ticks, and a tick that comes very late counts as if
// it had come on time.
type stopwatch struct {
	tick      time.Duration
	onOverdue func() // called on each tick from the deadline on
	total     atomic.Int64

	mu       sync.Mutex
	timer    *time.Timer
	running  bool
	counted  time.Time // total includes the time up to this
	deadline time.Duration
}

func (w *stopwatch) read() time.Duration { return time.Duration(w.total.Load()) }

// start runs the stopwatch until stop. The deadline is a value of [stopwatch.read].
func (w *stopwatch) start(deadline time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = true
	w.counted = time.Now()
	w.deadline = deadline
	if w.timer == nil {
		w.timer = time.AfterFunc(w.tick, w.onTick)
	} else {
		w.timer.Reset(w.tick)
	}
}

func (w *stopwatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = false
	w.timer.Stop()
	w.count()
}

func (w *stopwatch) onTick() {
	// The scheduler runs a timer ahead of other goroutines. Let the reader of a reply go first.
	runtime.Gosched()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.running {
		return
	}
	w.count()
	next := w.tick
	if left := w.deadline - w.read(); left > 0 {
		next = min(next, left)
	} else {
		w.onOverdue()
	}
	w.timer.Reset(next)
}

func (w *stopwatch) count() {
	now := time.Now()
	elapsed := now.Sub(w.counted)
	if elapsed > 2*w.tick {
		elapsed = w.tick
	}
	w.counted = now
	w.total.Add(int64(elapsed))
}
