// Package overload enforces system rules: it sheds calls while the process is unwell.
//
// A rule that sheds admits calls at a steady rate and refuses the rest, rather than a share
// of them. What it admits then does not depend on how much is offered, so a flood that
// doubles changes nothing, and a backlog is cleared at the speed of refusing it.
//
// Each threshold has a feedback loop that finds the rate at which its reading sits at the
// threshold, and the lowest of those rates is in force. A [Monitor] takes the readings and
// turns the loops. Calls only count themselves.
package overload

import (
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

// thresholdsOf returns those of a rule, with 0 for the ones that it lacks.
func thresholdsOf(r *rules.System) Values {
	return Values{r.CPU, r.Memory, r.Load, r.Latency.Seconds(), r.SchedulerDelay.Seconds()}
}

// A temper is how a signal is read, and how it answers to shedding.
type temper struct {
	field  string
	sensor func() machine.Sensor // nil if the calls themselves are measured

	// smoothing is the time over which readings are averaged, and evidence the weight of
	// readings that it takes to start shedding.
	smoothing time.Duration
	evidence  float64
	// period is the least time between two changes of the rate, and gain the share by which
	// the rate changes for each share that the reading is off.
	period time.Duration
	gain   float64
	// haste is added to each change for every period that it has gone the same way, so that
	// a reading that stays just off its threshold is not waited for for ever.
	haste float64
	// queue is set if the reading is a wait. That goes on growing at any rate above what the
	// service completes, and is known only when it is over.
	queue bool
	// lead is how many times its recent change the reading has yet to move.
	lead float64
}

var tempers = [signalCount]temper{
	CPU: {
		field: "cpu", sensor: machine.CPU,
		smoothing: 500 * time.Millisecond, evidence: 3, period: tick, gain: 0.5, haste: 0.002,
	},
	Memory: {
		field: "memory", sensor: machine.Memory,
		smoothing: 200 * time.Millisecond, evidence: 1.5, period: tick, gain: 1, haste: 0.002,
	},
	Load: { // an average over a minute, renewed every 5 s
		field: "load", sensor: machine.Load,
		smoothing: 10 * time.Second, evidence: 1.5, period: time.Second, gain: 0.1, haste: 0.0005, lead: 5,
	},
	Latency: {
		field:     "latency",
		smoothing: 500 * time.Millisecond, evidence: 5, period: tick, gain: 0.3, haste: 0.002, queue: true,
	},
	SchedulerDelay: {
		field: "scheduler_delay", sensor: machine.SchedulerDelay,
		smoothing: 500 * time.Millisecond, evidence: 1.5, period: tick, gain: 0.3, haste: 0.002, queue: true,
	},
}
