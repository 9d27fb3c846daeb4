package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// inFlight is the meter of a concurrency limit. Its permits come free only when
// they are refunded.
type inFlight struct {
	permits int64
	learner *learner // nil until an auto limit needs it
}

func (f *inFlight) adopt(l *limit, now time.Duration) {
	if l.auto != nil {
		f.advance(l, now)
	}
}

// free returns the permits that a call may take, which may be less than none.
func (f *inFlight) free(r request) int64 {
	free := r.capacity - f.permits
	if r.limit.auto != nil && f.limiting() {
		return min(free, f.freeUnderLearnt(r))
	}
	return free
}

func (f *inFlight) turn(r request) time.Duration {
	switch {
	case r.permits > r.capacity:
		return chain.Never
	case r.permits > f.free(r):
		return chain.Unknown
	}
	return r.now
}

func (f *inFlight) charge(r request) chain.Charge {
	charge := chain.Charge{Permits: min(r.permits, mostPermits-f.permits)}
	if r.limit.auto != nil {
		charge.Ticket = f.ticket(r, charge.Permits)
	}
	f.permits += charge.Permits
	return charge
}

func (f *inFlight) refund(_ request, part chain.Charge) {
	if f.permits -= part.Permits; part.Ticket != 0 {
		f.learner.release(part)
	}
}

func (f *inFlight) read(r request) reading {
	return reading{used: float64(f.permits), remaining: max(f.free(r), 0)}
}

func (f *inFlight) idle(now time.Duration) bool {
	return f.permits == 0 && (f.learner == nil || f.learner.Idle(now))
}

func (*inFlight) limit() *limit { return nil }

// clone leaves out what has been learnt: only rates are forecast or forked.
func (f *inFlight) clone() meter { return &inFlight{permits: f.permits} }

// forget keeps the calls in flight, which will still return their permits.
func (f *inFlight) forget() {
	if f.learner != nil {
		f.learner.forget()
	}
}
