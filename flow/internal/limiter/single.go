package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/stripe"
)

// A single is the state for one key, which every call of a busy resource may want
// at once. So each time that it is unlocked it publishes what it knows, and most
// calls need no lock: that nothing is free, or that permits lent to the stripes
// may be taken. Loans are recalled before the meter is asked again, so they never
// cause a refusal.
type single struct {
	lent      stripe.Counter
	loan      atomic.Int64  // rate: its ticket, the last time to use it; 0 if there is none
	fullUntil atomic.Int64  // rate: no permit is free before this time; auto: the mode holds until then
	mode      atomic.Uint32 // concurrency
	limiting  atomic.Bool   // auto: priority makes a difference

	policy *Policy
	lender lender // the meter, if it is one

	// Every call reads the cache line above, and those that take the lock write the one below.
	mu   sync.Mutex
	rush rush
	desk desk
	_    [56]byte // rounds the size up to whole lines, which aligns it to them
}

// The modes of a concurrency limit. Calls return permits to the stripes in any mode,
// but take them only in the first. Otherwise a permit could move behind the back of
// a call that is gathering them, or be taken when it is owed.
const (
	modeOpen      = iota
	modeGathering // the lock's holder is gathering
	modeFull      // no permit is free: refuse without the lock
	modeStale     // permits may have come back: gather again
	modeQueued    // calls are waiting: whoever returns a permit must hand it over
)

// A rush is the calls that have come to the lock in one short span. A loan makes a
// sliding window free its permits up to that span late, so only a rush gets one.
type rush struct {
	end   time.Duration
	calls int
}

const rushSpan, rushCalls = time.Millisecond, 32

func (r *rush) join(now time.Duration) (isOn bool) {
	if now >= r.end {
		*r = rush{end: now + rushSpan}
	}
	r.calls++
	return r.calls > rushCalls
}

const singleID keyed.ID = 1

func newSingle(m meter) *single {
	s := &single{desk: desk{meter: m}}
	s.lender, _ = m.(lender)
	return s
}

func (s *single) Bind(p *Policy, now time.Duration) Limiter {
	s.mu.Lock()
	s.policy = p
	var learner *learner
	if p.adapts() {
		learner = s.desk.inFlight().startLearning() // the stripes would hide calls that meet
	}
	s.mu.Unlock()
	s.close(s.open(p, keyed.Key{}, now, true))

	switch l := (limiter{p, s}); {
	case p.reserves || p.relates:
		return &l
	case p.limitsRate():
		return &quickRate{l, s}
	case p.adapts():
		return &quickAuto{quickConcurrency{l, s}, learner}
	default:
		return &quickConcurrency{l, s}
	}
}

func (s *single) Report(r *kind.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Keys++
	r.Waiting += s.desk.waiting()
}

func (s *single) solePolicy() (*Policy, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.policy, true
}

func (s *single) open(_ *Policy, _ keyed.Key, now time.Duration, _ bool) *desk {
	s.mu.Lock()
	d := &s.desk
	d.now, d.full = max(d.now, now), 0 // calls may reach the lock out of order
	switch {
	case !s.policy.limitsRate():
		if s.mode.Load() != modeQueued {
			s.mode.Store(modeGathering)
		}
		s.recall(0)
	case s.loan.Load() != 0:
		s.recall(s.loan.Swap(0))
	}
	d.prepare(d.meter, singleID, s.policy, 0, d.now)
	return d
}

func (s *single) recall(ticket int64) {
	s.desk.meter.refund(request{share: s.policy.base.ordinary, now: s.desk.now}, chain.Charge{Ticket: ticket, Permits: s.lent.Drain()})
}

func (s *single) close(d *desk) {
	if s.policy.limitsRate() {
		s.publishRate(d)
	} else {
		s.publishConcurrency(d)
	}
	s.mu.Unlock()
}

func (s *single) lends() bool {
	return !s.policy.reserves && !s.policy.relates && s.policy.base.warmUp == nil
}

func (s *single) publishRate(d *desk) {
	waiting := d.finish()
	if s.fullUntil.Load() != int64(d.full) {
		s.fullUntil.Store(int64(d.full))
	}
	if !waiting {
		s.lendInRush(d.lane)
	}
}

func (s *single) lendInRush(lane uint32) {
	if d := &s.desk; s.lender != nil && s.rush.join(d.now) && s.lends() {
		if loan := s.lender.lend(d.request(0, chain.Normal)); loan.Permits > 0 {
			s.lent.Distribute(lane, loan.Permits)
			s.loan.Store(loan.Ticket)
		}
	}
}

func (s *single) publishConcurrency(d *desk) {
	if d.queue != nil && s.mode.Swap(modeQueued) != modeQueued {
		s.recall(0) // what came back before the mode could say so
	}
	lends := s.lends()
	if s.policy.adapts() {
		lends = s.publishAuto(d.inFlight().learner) && lends
	}
	if d.finish() {
		return
	}
	r := d.request(0, chain.Normal)
	switch r.permits = d.meter.read(r).remaining; {
	case !lends:
		s.mode.Store(modeStale)
	case r.permits > 0:
		s.lent.Distribute(d.lane, d.meter.charge(r).Permits)
		s.mode.Store(modeOpen)
	case d.limit.permits == 0 || !s.mode.CompareAndSwap(modeGathering, modeFull):
		s.mode.Store(modeStale)
	}
}

// takeFree takes permits under p if that needs no more than asking the meter.
func (s *single) takeFree(p *Policy, c *chain.Call, permits int64) (charge chain.Charge, ok bool) {
	s.mu.Lock()
	if d := &s.desk; s.policy == p && len(d.queues) == 0 && s.loan.Load() == 0 {
		d.now = max(d.now, c.Start())
		if r := (request{p.base.ordinary, d.now, d.now, permits}); d.meter.turn(r) <= d.now {
			charge, d.charged, ok = d.meter.charge(r), d.now, true
			s.lendInRush(c.Stripe())
		}
	}
	s.mu.Unlock()
	return charge, ok
}
