package flow

import (
	"time"

	"github.com/spillway-go/spillway/internal/chain"
)

// inFlight is the meter of a concurrency limit. Its permits come free only when
// they are refunded.
type inFlight struct {
	permits int64
}

func (*inFlight) adopt(*limit, time.Duration) {}

func (f *inFlight) turn(r request) time.Duration {
	switch capacity := r.capacity; {
	case r.permits > capacity:
		return chain.Never
	case f.permits+r.permits > capacity:
		return chain.Unknown
	}
	return r.now
}

func (f *inFlight) charge(r request) chain.Charge {
	n := min(r.permits, mostPermits-f.permits)
	f.permits += n
	return chain.Charge{Permits: n}
}

func (f *inFlight) refund(_ request, part chain.Charge) { f.permits -= part.Permits }

func (f *inFlight) read(r request) reading {
	return reading{used: float64(f.permits), remaining: max(r.capacity-f.permits, 0)}
}

func (f *inFlight) idle(time.Duration) bool { return f.permits == 0 }

func (*inFlight) limit() *limit { return nil }

func (f *inFlight) clone() meter { return new(*f) }

// forget does nothing: the calls in flight will still return their permits.
func (*inFlight) forget() {}
