package degrade

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/rules"
)

// A circuit is the state of one breaker for one key. The zero circuit is closed
// and has seen no call. It is not safe for concurrent use.
type circuit struct {
	phase  phase
	streak uint32  // failures since the last success
	newest bucket  // it starts empty, when the circuit opens or closes
	detail *detail // nil until it is needed: most keys are used once
}

type detail struct {
	earlier  earlier
	trial    trial
	relapses int // failed probes since the breaker was last closed
}

// A ticket holds the phase that admitted a call, and above it a probe's id.
type ticket int64

const probeShift = 32

func (t ticket) phase() phase  { return phase(t) }
func (t ticket) probe() uint32 { return uint32(t >> probeShift) }

func (s *circuit) details() *detail {
	if s.detail == nil {
		s.detail = new(detail)
	}
	return s.detail
}

// admit decides on a call at now. If it is refused, turn is when to come back.
func (s *circuit) admit(rule *rules.Degrade, now time.Duration) (t ticket, turn time.Duration, ok bool) {
	switch state := s.phase.state(); {
	case state == Closed:
		return ticket(s.phase), 0, true
	case now < s.shutUntil(rule):
		return 0, turnIn(state, s.shutUntil(rule)), false
	case state == Open:
		s.moveTo(HalfOpen)
	}
	return ticket(s.details().trial.admit(now, rule))<<probeShift | ticket(s.phase), 0, true
}

// turnIn returns the turn of a call that a state refuses until some time.
func turnIn(state State, until time.Duration) time.Duration {
	if state == HalfOpen {
		return chain.Unknown // a probe may come back at any moment
	}
	return until
}

// shutUntil returns a time before which no call passes, unless a probe comes back.
func (s *circuit) shutUntil(rule *rules.Degrade) time.Duration {
	switch s.phase.state() {
	case Open:
		return s.newest.start + s.openFor(rule)
	case HalfOpen:
		return s.detail.trial.fullUntil(rule)
	default:
		return 0
	}
}

// settle counts a call that ended at now, unless the state has changed since it
// entered. A closed circuit may have been dropped for being idle meanwhile, and
// then starts its phases again.
func (s *circuit) settle(rule *rules.Degrade, t ticket, call counts, now time.Duration) {
	switch p := t.phase(); {
	case p.state() == HalfOpen && p == s.phase:
		s.settleProbe(rule, t.probe(), call, now)
	case p.state() == Closed && (p == s.phase || s.phase == 0):
		if s.record(rule, now, call); s.trips(rule) {
			s.open(now, 0)
		}
	}
}

func (s *circuit) settleProbe(rule *rules.Degrade, id uint32, call counts, now time.Duration) {
	trial := &s.detail.trial
	trial.release(id)
	trial.succeeded += int(call.finished)
	switch {
	case call.bad():
		s.open(now, s.detail.relapses+1)
	case call.finished > 0 && trial.succeeded >= rule.Probes:
		s.close(now)
	}
}

func (s *circuit) open(now time.Duration, relapses int) {
	s.moveTo(Open)
	s.newest.start = now
	if s.detail != nil { // as it is after any probe
		s.detail.relapses = relapses
	}
}

func (s *circuit) close(now time.Duration) {
	s.moveTo(Closed)
	s.newest.start = now
}

func (s *circuit) moveTo(state State) {
	s.phase, s.streak, s.newest = s.phase.next(state), 0, bucket{}
	if d := s.detail; d != nil {
		d.earlier.buckets.Clear()
		d.earlier.total = counts{}
		d.trial.clear()
	}
}

func (s *circuit) openFor(rule *rules.Degrade) time.Duration {
	d := rule.OpenFor
	for i := 0; s.detail != nil && i < s.detail.relapses && d < rule.MaxOpenFor; i++ {
		d = min(2*d, rule.MaxOpenFor)
	}
	return d
}

// lingers is how long a circuit that has been open is kept after its last call, to tell
// the calls from before that they have no say.
const lingers = 5 * time.Minute

// idle reports whether the circuit is as good as new.
func (s *circuit) idle(rule *rules.Degrade, now time.Duration) bool {
	return s.phase.state() == Closed && (s.streak == 0 || rule.ConsecutiveErrors == 0) &&
		(s.newest.empty() || now-s.newest.start >= rule.Window) && (s.phase == 0 || now-s.newest.start >= lingers)
}

func (s *circuit) clone() circuit {
	c := *s
	if s.detail != nil {
		c.detail = new(*s.detail)
		c.detail.earlier.buckets = s.detail.earlier.buckets.Clone()
		c.detail.trial.out = s.detail.trial.out.Clone()
	}
	return c
}
