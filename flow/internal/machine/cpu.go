package machine

import (
	"runtime"
	"time"
)

// A cpuQuota is a limit on processor time, and the time that has been used under it.
type cpuQuota struct {
	group string
	cores float64
	used  time.Duration
	// unaccounted is set if the group keeps no count of its time. The process's own time stands in.
	unaccounted bool
}

// shortestSpan is the least time over which use is measured. Systems count it in ticks of
// some milliseconds.
const shortestSpan = 20 * time.Millisecond

type cpuSensor struct {
	machine     machine
	processTime func() (time.Duration, error)
	cores       func() int

	lastRead time.Duration
	used     map[string]time.Duration // as of lastRead, by group; nil before the first reading
}

// CPU returns a sensor of the share of processor time that was used since its last reading.
// Over a short span that can be more than 1, as a quota is enforced only in periods.
func CPU() Sensor {
	cores := func() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) }
	return &cpuSensor{machine: thisMachine(), processTime: processTime, cores: cores}
}

func (s *cpuSensor) Read(now time.Duration) (share float64, ok bool, err error) {
	span := now - s.lastRead
	if s.used != nil && span < shortestSpan {
		return 0, false, nil
	}
	own, err := s.processTime()
	if err != nil {
		return 0, false, err
	}
	quotas, err := s.machine.cpuQuotas()
	if err != nil {
		return 0, false, err
	}

	used := make(map[string]time.Duration, len(quotas)+1)
	ownCores := cpuQuota{cores: float64(s.cores()), unaccounted: true}
	for _, q := range append(quotas, ownCores) {
		if q.unaccounted {
			q.used = own
		}
		if before, known := s.used[q.group]; known {
			share = max(share, (q.used-before).Seconds()/span.Seconds()/q.cores)
			ok = true
		}
		used[q.group] = q.used
	}
	s.lastRead = now
	s.used = used
	return share, ok, nil
}
