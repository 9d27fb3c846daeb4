// Package machine measures the health of the process: its use of processors and memory,
// the machine's load, and how long goroutines wait to run.
//
// A process has several ceilings: the machine, its container's limit, and the limits of the
// control groups around that. It suffers at whichever it reaches first, so a share is the
// highest of them all, each with what its whole group uses.
package machine

import (
	"time"
)

// A Sensor takes readings of one kind. It holds nothing open between them, and is for
// one goroutine.
type Sensor interface {
	// Read returns the reading at the monotonic time now. It reports false if too little
	// has happened since the last one to tell.
	Read(now time.Duration) (value float64, ok bool, err error)
}

// A gauge is a sensor that needs no history.
type gauge func() (float64, error)

func (g gauge) Read(time.Duration) (float64, bool, error) {
	value, err := g()
	return value, err == nil, err
}

// Memory returns a sensor of the share of memory that is in use.
func Memory() Sensor { return gauge(thisMachine().memoryShare) }

// Load returns a sensor of the machine's load average over one minute.
func Load() Sensor { return gauge(thisMachine().load) }

// A machine is what an operating system tells of a process.
type machine interface {
	// cpuQuotas returns the limits on the processor time of groups that the process is in.
	cpuQuotas() ([]cpuQuota, error)
	memoryShare() (float64, error)
	load() (float64, error)
}
