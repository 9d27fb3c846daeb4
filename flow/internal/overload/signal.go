// Package overload enforces system rules: it sheds calls while the process is overloaded.
//
// A rule that sheds admits calls at a steady rate and refuses the rest. It does not refuse a share
// of them. So what it admits does not depend on how much is offered: a flood that doubles changes
// nothing, and a backlog is cleared as fast as its calls can be refused.
//
// Each threshold of a rule has a feedback loop, which finds the rate at which its reading stays at
// the threshold. The lowest of those rates is in force:
//
//	sensors ──readings──▶ Monitor ──each tick──▶ Shedder: loops ──lowest rate──▶ pace
//	                                                ▲                             │
//	                                                └──counts of calls── Gate ◀───┘
//
// Only the [Monitor] has a goroutine and a lock. A call passes through a [Gate], which reads the
// pace and adds to striped counters.
package overload

import (
	"fmt"
	"time"

	"github.com/spillway-go/spillway/flow/internal/machine"
	"github.com/spillway-go/spillway/rules"
)

// A Signal is something that a rule can have a threshold for. Times are in seconds.
type Signal int

// The signals.
const (
	CPU Signal = iota
	Memory
	Load
	Latency
	SchedulerDelay

	signalCount
)

// Values has a number for each signal.
type Values [signalCount]float64

// thresholdsOf returns a rule's thresholds, with 0 for each signal that the rule does not use.
func thresholdsOf(r *rules.System) Values {
	return Values{r.CPU, r.Memory, r.Load, r.Latency.Seconds(), r.SchedulerDelay.Seconds()}
}

// A signalSpec says how a signal is read, and how its feedback loop is tuned.
type signalSpec struct {
	field     string                // its name in a rule document
	newSensor func() machine.Sensor // nil if the calls themselves are measured

	// smoothing is the time over which readings are averaged.
	smoothing time.Duration
	// minWeight is how many readings the average must rest on before shedding can start.
	minWeight float64
	// period is the least time between two changes of the rate.
	period time.Duration
	// gain scales a change to the error. With a gain of 0.5, a reading that is 10% over its
	// threshold cuts the rate by about 5%.
	gain float64
	// acceleration is added to a change for each period in which the rate has moved the same way.
	// Without it, a reading that stays just off its threshold would take very long to correct.
	acceleration float64
	// lookAhead is for a reading that lags behind its cause. The loop expects such a reading to
	// move on by this many times its recent change.
	lookAhead float64
	// isDelay is set if the reading is time spent in a queue. Such a reading goes on growing at any
	// rate above what the service completes, and it is known only when a wait has ended.
	isDelay bool
}

var signals = [signalCount]signalSpec{
	CPU: {
		field: "cpu", newSensor: machine.CPU,
		smoothing: 500 * time.Millisecond, minWeight: 3, period: tick, gain: 0.5, acceleration: 0.002,
	},
	Memory: {
		field: "memory", newSensor: machine.Memory,
		smoothing: 200 * time.Millisecond, minWeight: 1.5, period: tick, gain: 1, acceleration: 0.002,
	},
	Load: { // the kernel averages it over a minute, and renews it every 5 s
		field: "load", newSensor: machine.Load, lookAhead: 5,
		smoothing: 10 * time.Second, minWeight: 1.5, period: time.Second, gain: 0.1, acceleration: 0.0005,
	},
	Latency: {
		field: "latency", isDelay: true,
		smoothing: 500 * time.Millisecond, minWeight: 5, period: tick, gain: 0.3, acceleration: 0.002,
	},
	SchedulerDelay: {
		field: "scheduler_delay", newSensor: machine.SchedulerDelay, isDelay: true,
		smoothing: 500 * time.Millisecond, minWeight: 1.5, period: tick, gain: 0.3, acceleration: 0.002,
	},
}

func (s *signalSpec) cannotMeasure(cause error) error {
	return fmt.Errorf("%s: cannot be measured: %w", s.field, cause)
}

// A Checker tells whether rules can be enforced on this machine. It does not try a sensor again
// once that has worked. It is not safe for concurrent use.
type Checker struct{ works [signalCount]bool }

// Check returns an error that names the first field of the rule which cannot be measured, or nil.
func (c *Checker) Check(rule *rules.System) error {
	for i, threshold := range thresholdsOf(rule) {
		spec := &signals[i]
		if threshold == 0 || spec.newSensor == nil || c.works[i] {
			continue
		}
		if _, _, err := spec.newSensor().Read(0); err != nil {
			return spec.cannotMeasure(err)
		}
		c.works[i] = true
	}
	return nil
}
