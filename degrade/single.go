package degrade

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/stripe"
)

// A single is the circuit of one key, which every call of a busy resource may want
// at once. So each time that it is unlocked it publishes its state, and the common
// calls need no lock: a success while all is well, and a refusal.
type single struct {
	phase     atomic.Uint32
	shutUntil atomic.Int64 // open or half-open: no call passes before this time
	calmUntil atomic.Int64 // closed: a success before this time goes to successes
	successes stripe.Counter

	mu      sync.Mutex
	policy  *policy
	circuit circuit
	changes herald
}

func (s *single) bind(b *breaker) chain.Step {
	s.mu.Lock()
	s.policy = b.policy
	s.close(visit{circuit: &s.circuit, rule: b.rule})
	return &quickBreaker{*b, s}
}

func (s *single) Report(r *kind.Report) {
	r.Keys++
	switch s.current().state() {
	case Open:
		r.Open++
	case HalfOpen:
		r.HalfOpen++
	case Closed:
	}
}

func (*single) moved(_, _ State) {}

func (s *single) open(*policy, keyed.Key, time.Duration, bool) visit {
	s.mu.Lock()
	if n := s.successes.Drain(); !s.circuit.newest.empty() {
		s.circuit.newest.finished += n
	}
	return visit{circuit: &s.circuit, rule: s.policy.rule}
}

func (s *single) close(v visit) {
	var calmUntil time.Duration
	if v.calm(v.rule) {
		calmUntil = v.bucketEnd(v.rule)
	}
	s.calmUntil.Store(int64(calmUntil))
	if v.phase != s.current() {
		s.shutUntil.Store(0) // so that no call takes one phase's time for another's
		s.phase.Store(uint32(v.phase))
	}
	s.shutUntil.Store(int64(v.shutUntil(v.rule)))
	s.mu.Unlock()
}

func (s *single) herald() *herald { return &s.changes }

func (s *single) current() phase { return phase(s.phase.Load()) }

// A quickBreaker is the breaker of a single circuit that uses what that has published.
type quickBreaker struct {
	breaker
	single *single
}

func (b *quickBreaker) Enter(c *chain.Call, g *chain.Grant) error {
	s := b.single
	p := s.current()
	if p.state() == Closed {
		g.Ticket = int64(p)
		return nil
	}
	if until := time.Duration(s.shutUntil.Load()); c.Start() < until && s.current() == p {
		return b.issuer.Refuse(c, entry.ReasonBreaker, turnIn(p.state(), until))
	}
	return b.breaker.Enter(c, g)
}

func (b *quickBreaker) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	switch s := b.single; {
	case ticket(g.Ticket).phase() != s.current():
	case o == chain.Succeeded && int64(c.End()) < s.calmUntil.Load() && !b.slow(c):
		if s.successes.Add(c.Stripe(), 1) {
			s.successes.Spread()
		}
	default:
		b.breaker.Exit(c, g, o)
	}
}
