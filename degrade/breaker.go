package degrade

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/refusal"
	"github.com/spillway-go/spillway/internal/stripe"
	"github.com/spillway-go/spillway/rules"
)

// A Breaker is the slot for one degrade rule. It is safe for concurrent use.
//
// Every change is made under a lock, and published in the atomic fields so that
// the common calls need none: a success while all is well, and a refusal.
type Breaker struct {
	phase     atomic.Uint32
	off       atomic.Bool
	slowAfter atomic.Int64 // 0 if no call is slow
	shutUntil atomic.Int64 // open or half-open: no call passes before this time
	calmUntil atomic.Int64 // closed: a success before this time goes to successes
	successes stripe.Counter

	mu       sync.Mutex
	resource string
	rule     rules.Degrade
	history  history
	trial    trial
	openedAt time.Duration
	relapses int // failed probes since the breaker was last closed

	onChange   func(Change)
	changes    []Change // not yet announced
	announcing bool

	issuer refusal.Issuer
}

// A ticket holds the phase that admitted the call, and above it a probe's id.
const probeShift = 32

// NewBreaker returns the slot for a valid rule with its defaults filled in.
// It calls onChange for each change of state: in order, one at a time, and
// never under a lock.
func NewBreaker(resource string, rule rules.Degrade, onChange func(Change)) *Breaker {
	b := &Breaker{onChange: onChange}
	b.Update(resource, rule)
	return b
}

// Update applies a new version of the rule. The state and the counts carry
// over; the new open time runs from when the breaker opened.
func (b *Breaker) Update(resource string, rule rules.Degrade) {
	b.issuer.Label(resource, rule.Name)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.resource, b.rule = resource, rule
	b.off.Store(rule.SwitchedOff)
	b.slowAfter.Store(int64(rule.SlowAfter))
	b.publish()
}

// State returns the breaker's state.
func (b *Breaker) State() State { return b.current().state() }

// Blocked returns the number of calls that the rule has blocked.
func (b *Breaker) Blocked() int64 { return b.issuer.Count() }

// Enter admits the call if the breaker is closed, or as a probe.
func (b *Breaker) Enter(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	if b.off.Load() {
		return 0, b.issuer.Refuse(c, entry.ReasonSwitchedOff, refusal.Never)
	}
	p := b.current()
	if p.state() == Closed {
		return entry.Ticket(p), nil
	}
	if block := b.refuseIfShut(c, p); block != nil {
		return 0, block
	}
	ticket, block := b.probe(c)
	c.Restart() // listeners may have held it up
	return ticket, block
}

// Exit counts the call's outcome, unless the state has changed since it entered.
func (b *Breaker) Exit(c *entry.Call, t entry.Ticket, o entry.Outcome) {
	p := phase(t)
	if p != b.current() {
		return
	}
	if o == entry.Succeeded && int64(c.End()) < b.calmUntil.Load() && !b.slow(c) {
		if b.successes.Add(c.Lane(), 1) {
			b.successes.Spread()
		}
		return
	}
	if call := b.classify(c, o); call != (counts{}) || p.state() == HalfOpen {
		b.settle(t, call, c.End())
	}
}

func (b *Breaker) current() phase { return phase(b.phase.Load()) }

func (b *Breaker) slow(c *entry.Call) bool {
	limit := b.slowAfter.Load()
	return limit > 0 && int64(c.Latency()) > limit
}

func (b *Breaker) classify(c *entry.Call, o entry.Outcome) (call counts) {
	if o == entry.Ignored || o == entry.Blocked {
		return call
	}
	if b.slow(c) {
		call.slow = 1
	}
	switch o {
	case entry.Canceled:
		call.abandoned = call.slow
	case entry.Failed:
		call.finished, call.failed = 1, 1
	default:
		call.finished = 1
	}
	return call
}

// refuseIfShut refuses a call that comes too early for phase p. The time is
// withdrawn before each change of phase, so if the phase is still p, it is p's.
func (b *Breaker) refuseIfShut(c *entry.Call, p phase) *entry.BlockError {
	until := time.Duration(b.shutUntil.Load())
	if c.Start() >= until || b.current() != p {
		return nil
	}
	if p.state() == HalfOpen {
		until = refusal.Unknown // a probe may come back at any moment
	}
	return b.issuer.Refuse(c, entry.ReasonBreaker, until)
}

// probe decides on a call that found the breaker neither closed nor shut.
func (b *Breaker) probe(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	b.mu.Lock()
	defer b.unlockAndAnnounce()

	p := b.current()
	if p.state() == Closed {
		return entry.Ticket(p), nil
	}
	if block := b.refuseIfShut(c, p); block != nil {
		return 0, block
	}
	if p.state() == Open {
		b.moveTo(HalfOpen)
	}
	id, fullUntil := b.trial.admit(c.Start(), &b.rule)
	if fullUntil > 0 {
		b.shutUntil.Store(int64(fullUntil))
		return 0, b.issuer.Refuse(c, entry.ReasonBreaker, refusal.Unknown)
	}
	return entry.Ticket(id)<<probeShift | entry.Ticket(b.current()), nil
}

// settle counts a call that may change the state.
func (b *Breaker) settle(t entry.Ticket, call counts, now time.Duration) {
	b.mu.Lock()
	defer b.unlockAndAnnounce()

	switch p := b.current(); {
	case p != phase(t):
	case p.state() == Closed:
		b.settleCall(call, now)
	default:
		b.settleProbe(uint32(t>>probeShift), call, now)
	}
}

func (b *Breaker) settleCall(call counts, now time.Duration) {
	b.history.amend(counts{finished: b.successes.Drain()})
	bucketEnd := b.history.record(now, cmp.Or(b.rule.Window, streakWindow), call)
	switch {
	case b.history.trips(&b.rule):
		b.openedAt, b.relapses = now, 0
		b.moveTo(Open)
	case b.history.calm(&b.rule):
		b.calmUntil.Store(int64(bucketEnd))
	default:
		b.calmUntil.Store(0)
	}
}

func (b *Breaker) settleProbe(id uint32, call counts, now time.Duration) {
	b.trial.release(id)
	b.trial.succeeded += int(call.finished)
	switch {
	case call.bad():
		b.openedAt = now
		b.relapses++
		b.moveTo(Open)
	case call.finished > 0 && b.trial.succeeded >= b.rule.Probes:
		b.moveTo(Closed)
	default:
		b.publish()
	}
}

func (b *Breaker) moveTo(s State) {
	p := b.current()
	b.history.clear()
	b.trial.clear()
	b.shutUntil.Store(0)
	b.phase.Store(uint32(p.next(s)))
	b.publish()

	change := Change{Resource: b.resource, Rule: b.rule.Name, From: p.state(), To: s}
	if s == Open {
		change.OpenFor = b.openFor()
	}
	b.changes = append(b.changes, change)
}

// publish withdraws the shortcuts, but for an open breaker's, so that the next
// call takes the lock and sees what has changed.
func (b *Breaker) publish() {
	var until time.Duration
	if b.State() == Open {
		until = b.openedAt + b.openFor()
	}
	b.shutUntil.Store(int64(until))
	b.calmUntil.Store(0)
}

func (b *Breaker) openFor() time.Duration {
	d := b.rule.OpenFor
	for i := 0; i < b.relapses && d < b.rule.MaxOpenFor; i++ {
		d = min(2*d, b.rule.MaxOpenFor)
	}
	return d
}

// unlockAndAnnounce releases the lock and reports the changes made under it. If
// another call is reporting already, perhaps further up this goroutine's stack,
// that one reports these too, which keeps them in order.
func (b *Breaker) unlockAndAnnounce() {
	for len(b.changes) > 0 && !b.announcing {
		changes := b.changes
		b.changes, b.announcing = nil, true
		b.mu.Unlock()
		for _, change := range changes {
			b.onChange(change)
		}
		b.mu.Lock()
		b.announcing = false
	}
	b.mu.Unlock()
}
