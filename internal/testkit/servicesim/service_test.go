package servicesim_test

import (
	"math"
	"testing"
	"time"

	sim "github.com/spillway-go/spillway/internal/testkit/servicesim"
)

// open admits every call.
type open struct{ inFlight int }

func (o *open) Enter() func(bool) {
	o.inFlight++
	return func(bool) { o.inFlight-- }
}

func (*open) Sleep(time.Duration) {}

// Queueing theory knows the mean number of calls at one worker who is busy half the time.
func TestAgreesWithTheory(t *testing.T) {
	for name, c := range map[string]struct {
		sim.Service
		inFlight, goodput float64
	}{
		"constant":           {sim.Service{Shape: sim.Constant}, 0.75, 0.5},
		"uniform":            {sim.Service{Shape: sim.Uniform}, 0.75 + 0.25/12, 0.5},
		"exponential":        {sim.Service{Shape: sim.Exponential}, 1, 0.5},
		"two humps, shared":  {sim.Service{Shape: sim.Humps(0.1, 10), Shares: true}, 1, 0.5},
		"log-normal, shared": {sim.Service{Shape: sim.LogNormal(1), Shares: true}, 1, 0.5},
		"evenly spaced":      {sim.Service{Shape: sim.Uniform, Even: true}, 0.5, 0.5},
		"room for two":       {sim.Service{Shape: sim.Exponential, Backlog: 1}, 4.0 / 7, 3.0 / 7},
		"time-outs":          {sim.Service{Shape: sim.Exponential, Timeout: 2 * time.Second}, 1 - 1/math.E, (1 - 1/math.E) / 2},
	} {
		limiter := new(open)
		r := c.Run(limiter, 1, sim.Phase{Length: 20 * time.Hour, Workers: 1, Work: time.Second, Rate: 0.5})[0]
		if math.Abs(r.InFlight()/c.inFlight-1) > 0.05 || math.Abs(r.Goodput()/c.goodput-1) > 0.05 {
			t.Errorf("%s: %.3f in flight and a goodput of %.3f, want %.3f and %.3f", name, r.InFlight(), r.Goodput(), c.inFlight, c.goodput)
		}
		if limiter.inFlight != 0 {
			t.Errorf("%s: %d calls did not exit", name, limiter.inFlight)
		}
	}
}
