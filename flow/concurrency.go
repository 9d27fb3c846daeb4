package flow

import (
	"sync"
	"sync/atomic"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/stripe"
	"github.com/spillway-go/spillway/rules"
)

// Concurrency is the slot that limits the permits in flight. It is safe for
// concurrent use.
//
// Free permits lie in stripes, where calls take and return them without a lock.
// A call that finds its stripe short gathers them all before it is refused, so
// the limit is exact in both directions.
type Concurrency struct {
	mode  atomic.Uint32
	limit atomic.Int64
	free  stripe.Counter

	mu   sync.Mutex // held to gather
	owed int64      // permits in flight beyond a lowered limit

	issuer refusal.Issuer
}

// The modes of a Concurrency. In all but the first, calls keep their hands off
// the stripes, or a permit could move behind the back of a call that is
// gathering, or be taken when it is owed.
const (
	modeOpen      = iota // take from the stripes
	modeGathering        // the lock's holder is gathering
	modeFull             // no permit is free: refuse without the lock
	modeStale            // permits have come back since: gather again
)

// NewConcurrency returns the slot for a valid concurrency rule.
func NewConcurrency(resource string, rule rules.Flow) *Concurrency {
	l := new(Concurrency)
	l.Update(resource, rule)
	return l
}

// Update applies a new version of the rule. Calls in flight keep their permits.
func (l *Concurrency) Update(resource string, rule rules.Flow) {
	l.issuer.Label(resource, rule.Name)

	l.mu.Lock()
	defer l.mu.Unlock()
	limit := int64(rule.Limit.Permits())
	l.owed += l.limit.Swap(limit) - limit
	l.mode.Store(modeStale)
}

// Enter takes the call's permits, or blocks it.
func (l *Concurrency) Enter(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	n := int64(c.Weight())
	mode := l.mode.Load()
	if mode == modeOpen {
		if taken, enough := l.free.Take(c.Lane(), n); taken {
			return 0, nil
		} else if enough { // another processor got there first
			l.free.Spread()
		}
	}
	switch {
	case n == 0:
		return 0, nil
	case n > l.limit.Load():
		return 0, l.issuer.Refuse(c, entry.ReasonConcurrency, refusal.Never)
	case mode != modeFull && l.gather(c.Lane(), n):
		return 0, nil
	}
	return 0, l.issuer.Refuse(c, entry.ReasonConcurrency, refusal.Unknown)
}

// Exit frees the call's permits.
func (l *Concurrency) Exit(c *entry.Call, _ entry.Ticket, _ entry.Outcome) {
	l.free.Add(c.Lane(), int64(c.Weight()))
	// The permits are added before the mode is read, and gather sets the mode
	// before it looks for them: one of the two must see the other.
	if mode := l.mode.Load(); mode == modeGathering || mode == modeFull {
		l.mode.Store(modeStale)
	}
}

// Used returns the number of permits in flight.
func (l *Concurrency) Used() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return float64(max(l.limit.Load()+l.owed-l.free.Sum(), 0))
}

// Blocked returns the number of calls that the rule has blocked.
func (l *Concurrency) Blocked() int64 { return l.issuer.Count() }

// gather collects the free permits, takes n if there are enough, and deals out
// the rest.
func (l *Concurrency) gather(lane uint32, n int64) (taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.mode.Store(modeGathering)
	free := l.free.Drain() - l.owed
	if free <= 0 {
		l.owed = -free
		l.mode.CompareAndSwap(modeGathering, modeFull)
		return false
	}
	if taken = free >= n; taken {
		free -= n
	}
	l.owed = 0
	l.free.Deal(lane, free)
	l.mode.Store(modeOpen)
	return taken
}
