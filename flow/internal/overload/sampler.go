package overload

import (
	"time"

	"github.com/spillway-go/spillway/flow/internal/machine"
)

// tick is the time between two readings.
const tick = 100 * time.Millisecond

// A sampler is the state of a monitor's goroutine.
type sampler struct {
	*Monitor
	sensors [signalCount]machine.Sensor // nil unless wanted
}

func (m *Monitor) sample(stop chan struct{}) {
	s := sampler{Monitor: m}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		readings, errs := s.read()
		news, needsMemory := s.turn(stop, readings, errs)
		for _, err := range news {
			m.OnError(err)
		}
		if needsMemory {
			m.reclaim()
		}
	}
}

// read holds no lock while it reads files.
func (s *sampler) read() (readings [signalCount]mean, errs [signalCount]error) {
	s.mu.Lock()
	wanted := s.wanted
	s.mu.Unlock()
	wanted[SchedulerDelay] += wanted[CPU] // see backlogDelay

	for i := range tempers {
		t := &tempers[i]
		if wanted[i] == 0 || t.sensor == nil {
			s.sensors[i] = nil
			continue
		}
		if s.sensors[i] == nil {
			s.sensors[i] = t.sensor()
		}
		if value, ok, err := s.sensors[i].Read(s.Now()); err != nil {
			s.sensors[i], errs[i] = nil, t.unmeasurable(err) // the process may have been moved to another group
		} else if ok {
			readings[i] = mean{value, 1}
		}
	}
	return readings, errs
}

// turn turns every shedder. It returns the errors that are new, and whether calls are being
// shed for lack of memory.
func (s *sampler) turn(stop chan struct{}, readings [signalCount]mean, errs [signalCount]error) (news []error, needsMemory bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != stop {
		return nil, false
	}
	for i, err := range errs {
		if err != nil && s.errs[i] == nil {
			news = append(news, err)
		}
	}
	s.errs = errs
	now := s.Now()
	for shedder := range s.shedders {
		shedder.turn(now, readings)
		needsMemory = needsMemory || shedder.loops[Memory].streak < 0 && !shedder.gate.issuer.DryRun
	}
	return news, needsMemory
}
