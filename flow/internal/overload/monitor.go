package overload

import (
	"cmp"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/flow/internal/machine"
)

// tick is the time between two readings.
const tick = 100 * time.Millisecond

// A Monitor takes readings for the system rules of one Guard, and updates their shedders. It has a
// goroutine exactly while it has a shedder. It is safe for concurrent use.
type Monitor struct {
	// Now returns the time that calls go by.
	Now func() time.Duration
	// OnError is told when a reading starts to fail. It must not call Close.
	OnError func(error)

	goroutines  sync.WaitGroup
	nextReclaim atomic.Int64 // the earliest time at which to reclaim memory again

	mu       sync.Mutex
	shedders map[*Shedder]bool
	users    [signalCount]int // how many shedders have a threshold for each signal
	errs     [signalCount]error
	stop     chan struct{} // stops the goroutine; nil if there is none
	closed   bool
}

// Bind puts p in force as the version of the rule whose state is s, and returns the rule's step.
func (m *Monitor) Bind(p *Policy, s *Shedder) *Gate {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := &Gate{p, s}
	if m.closed {
		return g
	}
	now := m.Now()
	if m.shedders[s] {
		m.countUsers(s.gate, -1)
	} else {
		s.lastUpdate = now
	}
	if m.stop == nil {
		stop := make(chan struct{})
		m.stop = stop
		m.shedders = make(map[*Shedder]bool)
		m.goroutines.Go(func() { m.run(stop) })
	}
	m.shedders[s] = true
	m.countUsers(g, +1)
	s.gate = g
	s.setThresholds(g.thresholds, now)
	return g
}

// countUsers adds n to the users of each signal for which g has a threshold.
func (m *Monitor) countUsers(g *Gate, n int) {
	for i, threshold := range g.thresholds {
		if threshold > 0 {
			m.users[i] += n
		}
	}
}

// Forget stops updating the shedder of g, unless a later version has been bound to that shedder.
func (m *Monitor) Forget(g *Gate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := g.shedder; m.shedders[s] && s.gate == g {
		m.remove(s)
	}
}

func (m *Monitor) remove(s *Shedder) {
	m.countUsers(s.gate, -1)
	s.setThresholds(Values{}, m.Now())
	delete(m.shedders, s)
	if len(m.shedders) == 0 {
		close(m.stop)
		m.stop = nil
		clear(m.errs[:])
	}
}

// Close stops the readings for good, and with them all shedding. It waits for the goroutines.
func (m *Monitor) Close() {
	m.mu.Lock()
	m.closed = true
	for s := range m.shedders {
		m.remove(s)
	}
	m.mu.Unlock()
	m.goroutines.Wait()
}

// A Status is what a rule sees and does at present.
type Status struct {
	// Readings are recent averages of the signals that the rule has thresholds for.
	Readings Values
	// Shedding is the share of its calls that the rule has lately shed.
	Shedding float64
	// Err is why one of its readings fails.
	Err error
}

// Status returns the status of a gate's rule.
func (m *Monitor) Status(g *Gate) (status Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range g.shedder.loops {
		if l := &g.shedder.loops[i]; l.threshold > 0 {
			status.Readings[i] = l.currentReading()
			status.Err = cmp.Or(status.Err, m.errs[i])
		}
	}
	status.Shedding = min(g.shedder.shedShare.value(), 1)
	return status
}

// run is the monitor's goroutine.
func (m *Monitor) run(stop chan struct{}) {
	var sensors sensors
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		readings, errs := sensors.read(m.signalsInUse(), m.Now) // it reads files, so no lock is held
		newErrs, needsMemory := m.update(stop, readings, errs)
		for _, err := range newErrs {
			m.OnError(err)
		}
		if needsMemory {
			m.reclaimMemory()
		}
	}
}

func (m *Monitor) signalsInUse() (inUse [signalCount]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, users := range m.users {
		inUse[i] = users > 0
	}
	if inUse[CPU] {
		inUse[SchedulerDelay] = true // see backlogDelay
	}
	return inUse
}

// sensors has a sensor for each signal that is being read.
type sensors [signalCount]machine.Sensor

func (s *sensors) read(inUse [signalCount]bool, now func() time.Duration) (readings [signalCount]mean, errs [signalCount]error) {
	for i := range signals {
		spec := &signals[i]
		if !inUse[i] || spec.newSensor == nil {
			s[i] = nil
			continue
		}
		if s[i] == nil {
			s[i] = spec.newSensor()
		}
		switch value, ok, err := s[i].Read(now()); {
		case err != nil:
			errs[i] = spec.cannotMeasure(err)
			s[i] = nil // the process may have moved to another control group, which a new sensor finds
		case ok:
			readings[i] = mean{sum: value, weight: 1}
		}
	}
	return readings, errs
}

// update hands the readings to every shedder. It returns the errors that the last update did not
// have, and whether a rule is cutting its rate for lack of memory.
func (m *Monitor) update(stop chan struct{}, readings [signalCount]mean, errs [signalCount]error) (newErrs []error, needsMemory bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stop != stop {
		return nil, false // this goroutine was stopped while it read, and another may have started
	}
	for i, err := range errs {
		if err != nil && m.errs[i] == nil {
			newErrs = append(newErrs, err)
		}
	}
	m.errs = errs
	now := m.Now()
	for s := range m.shedders {
		s.update(now, readings)
		if s.loops[Memory].streak < 0 && !s.gate.issuer.DryRun {
			needsMemory = true
		}
	}
	return newErrs, needsMemory
}

// The pause after a forced collection lasts reclaimPauseFactor times as long as the collection
// took, and at least minReclaimPause. So collections take at most 5% of the time, even if a large
// heap has no garbage.
const (
	minReclaimPause    = 3 * time.Second
	reclaimPauseFactor = 20
)

var freeMemory = debug.FreeOSMemory // tests replace it

// reclaimMemory collects garbage and returns it to the system, unless it is too soon for that. A
// process that sheds its calls allocates too little to start a collection. It would go on shedding
// for minutes, because of memory that it no longer needs.
func (m *Monitor) reclaimMemory() {
	start := m.Now()
	next := m.nextReclaim.Load()
	if start < time.Duration(next) || !m.nextReclaim.CompareAndSwap(next, math.MaxInt64) {
		return
	}
	m.goroutines.Go(func() { // it can take seconds, and readings must go on meanwhile
		freeMemory()
		end := m.Now()
		m.nextReclaim.Store(int64(end + max(minReclaimPause, reclaimPauseFactor*(end-start))))
	})
}
