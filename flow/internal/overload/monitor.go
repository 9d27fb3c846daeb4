package overload

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// A Monitor takes readings for the system rules of one Guard. It has a goroutine while
// there are any. It is safe for concurrent use.
type Monitor struct {
	// Now returns the time that calls go by.
	Now func() time.Duration
	// OnError is told when a reading starts to fail. It must not call Close.
	OnError func(error)

	goroutines  sync.WaitGroup
	nextReclaim atomic.Int64 // a time

	mu       sync.Mutex
	shedders map[*Shedder]bool
	wanted   [signalCount]int // by how many of them
	errs     [signalCount]error
	stop     chan struct{} // nil unless it is sampling
	closed   bool
}

// Bind makes p the version in force of the rule whose state is s, and returns its step.
func (m *Monitor) Bind(p *Policy, s *Shedder) *Gate {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := &Gate{p, s}
	if m.closed {
		return g
	}
	now := m.Now()
	if m.shedders[s] {
		m.want(s.gate, -1)
	} else {
		s.at = now
	}
	if m.stop == nil {
		stop := make(chan struct{})
		m.shedders, m.stop = make(map[*Shedder]bool), stop
		m.goroutines.Go(func() { m.sample(stop) })
	}
	m.shedders[s], s.gate = true, g
	m.want(g, +1)
	s.setThresholds(g.thresholds, now)
	return g
}

func (m *Monitor) want(g *Gate, n int) {
	for i, threshold := range g.thresholds {
		if threshold > 0 {
			m.wanted[i] += n
		}
	}
}

// Forget stops turning the state of g, unless that has been bound again.
func (m *Monitor) Forget(g *Gate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := g.shedder; m.shedders[s] && s.gate == g {
		m.drop(s)
	}
}

func (m *Monitor) drop(s *Shedder) {
	m.want(s.gate, -1)
	s.setThresholds(Values{}, m.Now())
	if delete(m.shedders, s); len(m.shedders) == 0 {
		close(m.stop)
		m.stop, m.errs = nil, [signalCount]error{}
	}
}

// Close stops the readings for good, and with them all shedding.
func (m *Monitor) Close() {
	m.mu.Lock()
	m.closed = true
	for s := range m.shedders {
		m.drop(s)
	}
	m.mu.Unlock()
	m.goroutines.Wait()
}

// A Status is what a rule sees and does at present.
type Status struct {
	// Readings are averages over the last moments, for the signals that it has thresholds for.
	Readings Values
	// Shedding is the share of its calls that it has lately shed.
	Shedding float64
	// Err is why one of its readings fails.
	Err error
}

// Status returns that of a gate's rule.
func (m *Monitor) Status(g *Gate) (status Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range g.shedder.loops {
		if l := &g.shedder.loops[i]; l.threshold > 0 {
			status.Readings[i], status.Err = l.shown(), cmp.Or(status.Err, m.errs[i])
		}
	}
	status.Shedding = min(g.shedder.shedShare.value(), 1)
	return status
}
