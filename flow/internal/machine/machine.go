// Package machine measures the health of the process: its use of processors and memory,
// the machine's load, and how long goroutines wait to run.
//
// A process may have several limits: the machine's size, its container's limit, and the limits of
// the control groups around the container. It suffers at whichever limit is reached first. So a
// share is worked out for each limit, from what that whole group uses, and the highest counts. A
// container that uses 40% of its own memory, in a pod that uses 95% of the pod's, reads 95%.
package machine

import "time"

// A Sensor takes readings of one kind. It holds no file open between them. It is not safe for
// concurrent use.
type Sensor interface {
	// Read returns the reading at the monotonic time now. It reports false if too little
	// has happened since the last reading to tell.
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

// A machine is what the operating system reports about this process.
type machine interface {
	// cpuQuotas returns the limits on the processor time of groups that the process is in.
	cpuQuotas() ([]cpuQuota, error)
	memoryShare() (float64, error)
	load() (float64, error)
}
