package overload

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/stripe"
)

// trafficSmoothing is the time over which throughput and the share shed are averaged.
const trafficSmoothing = 500 * time.Millisecond

// backlogDelay is a scheduler delay that shows busy processors to have a backlog. A garbage
// collection may keep them as busy for a while, but gives way to any call.
const backlogDelay = 50 * time.Millisecond

// A Shedder is the state of a system rule, which outlives its versions. The zero Shedder
// is ready to use.
type Shedder struct {
	pace                      atomic.Pointer[pace] // nil unless it is shedding
	admitted, shed, completed stripe.Counter
	timed, latency            stripe.Counter // calls, and the sum of their nanoseconds

	// Its monitor's lock protects the rest.
	gate                  *Gate         // the version in force
	at                    time.Duration // of the last turn
	loops                 [signalCount]loop
	throughput, shedShare mean
}

func count(c *stripe.Counter, lane uint32, n int64) {
	if c.Add(lane, n) {
		c.Spread()
	}
}

func (s *Shedder) setThresholds(thresholds Values, now time.Duration) {
	for i, threshold := range thresholds {
		if l := &s.loops[i]; threshold > 0 && l.threshold > 0 {
			l.moveThreshold(threshold)
		} else {
			*l = loop{temper: &tempers[i], threshold: threshold}
		}
	}
	s.setPace(now)
}

func (s *Shedder) admit(p *pace, level chain.Level, lane uint32, now time.Duration) bool {
	if !p.take(level, now) {
		count(&s.shed, lane, 1)
		return false
	}
	count(&s.admitted, lane, 1)
	return true
}

func (s *Shedder) time(lane uint32, latency time.Duration) {
	count(&s.timed, lane, 1)
	count(&s.latency, lane, int64(latency))
}

// turn hands the loops what has happened since the last turn, and sets the pace.
func (s *Shedder) turn(now time.Duration, readings [signalCount]mean) {
	if now <= s.at {
		return
	}
	latest := interval{now - s.at, s.admitted.Drain(), s.shed.Drain(), s.completed.Drain()}
	s.at = now
	if timed := s.timed.Drain(); timed > 0 {
		readings[Latency] = mean{time.Duration(s.latency.Drain()).Seconds(), float64(timed)}
	}
	s.throughput.fade(latest.length, trafficSmoothing)
	s.throughput.add(mean{float64(latest.completed), latest.length.Seconds()})
	s.shedShare.fade(latest.length, trafficSmoothing)
	s.shedShare.add(mean{float64(latest.shed), float64(max(latest.shed+latest.admitted, 0))})

	s.loops[CPU].isUrgent = readings[SchedulerDelay].value() > backlogDelay.Seconds()
	inForce := s.rate()
	for i := range s.loops {
		if l := &s.loops[i]; l.threshold > 0 {
			l.observe(latest, readings[i], s.throughput.value(), inForce)
		}
	}
	s.setPace(now)
}

// rate returns the lowest rate that a loop asks for, which is infinite if none does.
func (s *Shedder) rate() float64 {
	rate := math.Inf(1)
	for i := range s.loops {
		if r := s.loops[i].rate; r > 0 {
			rate = min(rate, r)
		}
	}
	return rate
}

func (s *Shedder) setPace(now time.Duration) {
	if rate := s.rate(); !math.IsInf(rate, 1) {
		s.pace.Store(newPace(rate, s.pace.Load(), now))
		return
	}
	s.pace.Store(nil)
	s.shedShare = mean{}
}
