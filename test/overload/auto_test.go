package overload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	sim "github.com/spillway-go/spillway/internal/testkit/servicesim"
)

// A door puts a Guard before a simulated service.
type door struct {
	*rig.Rig
	options func() []entry.Option // of the next call; may be nil
	decided func(admitted bool)   // may be nil
	ended   func(entry.Entry)     // before Exit; may be nil
}

// newDoor returns a door with one rule, which is called "auto".
func newDoor(t *testing.T, fields string) *door {
	t.Helper()
	return &door{Rig: rig.New(t, rig.AutoRule(fields))}
}

func (d *door) Enter() func(failed bool) {
	var opts []entry.Option
	if d.options != nil {
		opts = d.options()
	}
	e, err := d.Entry(context.Background(), "A", opts...)
	if d.decided != nil {
		d.decided(err == nil)
	}
	if err != nil {
		return nil
	}
	return func(failed bool) {
		if failed {
			e.Fail(rig.ErrBoom)
		}
		if d.ended != nil {
			d.ended(e)
		}
		e.Exit()
	}
}

func (*door) Sleep(d time.Duration) { time.Sleep(d) }

// limit returns the rule's present limit.
func (d *door) limit(key ...entry.Option) int {
	d.T.Helper()
	u, err := d.Usage("auto", "A", key...)
	if err != nil {
		d.T.Fatal(err)
	}
	return int(u.Limit)
}

// typical is a phase of a service that can do 200 calls a second.
func typical(seconds, load float64) sim.Phase {
	return sim.Offer(seconds, 20, 100*time.Millisecond, load)
}

var uniform = sim.Service{Shape: sim.Uniform}

func lastOf(results []sim.Result) sim.Result { return results[len(results)-1] }

func copes(t *testing.T, r sim.Result) {
	t.Helper()
	if r.Goodput() < 0.93 || r.P99() > 2.5 {
		t.Errorf("%.1f%% of capacity at a p99 of %.2f times the work, want 93%% and 2.5", 100*r.Goodput(), r.P99())
	}
}

func leftAlone(t *testing.T, results ...sim.Result) {
	t.Helper()
	for i, r := range results {
		if r.Shed() > 0.001 {
			t.Errorf("phase %d: %d of %d calls were blocked", i, r.Blocked, r.Offered)
		}
	}
}

func TestAutoUnderOverload(t *testing.T) {
	for seed, c := range []struct {
		workers int
		work    time.Duration
		load    float64
	}{{8, 50 * time.Millisecond, 2}, {20, 250 * time.Millisecond, 3}, {100, time.Second, 2}} {
		rig.Bubble(t, fmt.Sprint(c), func(t *testing.T) {
			whole, half := sim.Offer(15, c.workers, c.work, c.load), sim.Offer(15, c.workers/2, c.work, 3)
			results := uniform.Run(newDoor(t, ""), uint64(seed), whole, whole, half, half, whole, whole)
			copes(t, results[1])
			copes(t, results[3])
			copes(t, results[5])
		})
	}
}

func TestAutoUnderOverloadOfOtherKinds(t *testing.T) {
	clients := sim.Phase{Length: 15 * time.Second, Workers: 20, Work: 100 * time.Millisecond, Clients: 80}
	for name, c := range map[string]struct {
		sim.Service
		first, then sim.Phase
	}{
		"after good health": {uniform, typical(20, 0.6), typical(15, 2)},
		"time-outs":         {sim.Service{Shape: sim.Uniform, Timeout: 500 * time.Millisecond}, typical(1, 3), typical(15, 3)},
		"a bounded queue":   {sim.Service{Shape: sim.Uniform, Backlog: 60}, typical(10, 0.9), typical(15, 2)},
		"shared processors": {sim.Service{Shape: sim.Uniform, Shares: true}, typical(10, 0.6), typical(15, 2)},
		"crowding":          {sim.Service{Shape: sim.Uniform, Crowding: 1}, sim.Offer(20, 120, time.Second, 0.6), sim.Offer(15, 120, time.Second, 2)},
		"even arrivals":     {sim.Service{Shape: sim.Constant, Even: true}, typical(0, 0), sim.Offer(15, 250, time.Second, 3)},
		"a mild one":        {uniform, typical(20, 0.8), typical(20, 1.3)},
		"clients that wait": {uniform, typical(0, 0), clients},
		"the work grows":    {uniform, sim.Offer(5, 20, 30*time.Millisecond, 2), typical(15, 2)},
		"the work dwindles": {uniform, sim.Offer(15, 20, 300*time.Millisecond, 2), typical(15, 2)},
	} {
		rig.Bubble(t, name, func(t *testing.T) {
			copes(t, lastOf(c.Run(newDoor(t, ""), 1, c.first, c.then, c.then)))
		})
	}
}

func TestAutoDoesNotGetUsedToOverload(t *testing.T) {
	rig.Bubble(t, "ten minutes", func(t *testing.T) {
		at := func(seconds, load float64) sim.Phase { return sim.Offer(seconds, 20, 250*time.Millisecond, load) }
		service := sim.Service{Shape: sim.Uniform, Timeout: 5 * time.Second}
		results := service.Run(newDoor(t, ""), 1, at(60, 0.75), at(60, 2), at(60, 2), at(420, 2), at(60, 2), at(30, 0.75), at(30, 0.75))
		second, last := results[2], results[4]
		if copes(t, last); last.InFlight() > 1.1*second.InFlight() {
			t.Errorf("%.1f calls were in flight in the last minute, and %.1f in the second", last.InFlight(), second.InFlight())
		}
		leftAlone(t, results[0], results[6])
	})
}

func TestAutoLeavesAHealthyServiceAlone(t *testing.T) {
	const work = 100 * time.Millisecond
	for name, shape := range map[string]sim.Shape{
		"constant": sim.Constant, "uniform": sim.Uniform, "exponential": sim.Exponential,
		"two humps": sim.Humps(0.1, 10), "heavy tail": sim.LogNormal(1.5),
	} {
		service := sim.Service{Shape: shape}
		rig.Bubble(t, name+", ten times the traffic", func(t *testing.T) {
			leftAlone(t, service.Run(newDoor(t, ""), 1, sim.Offer(30, 6, work, 0.07), sim.Offer(60, 6, work, 0.7))...)
		})
		rig.Bubble(t, name+", three times slower", func(t *testing.T) {
			leftAlone(t, service.Run(newDoor(t, ""), 1, sim.Offer(10, 40, work, 0.25), sim.Offer(30, 40, 3*work, 0.75))...)
		})
	}
	rig.Bubble(t, "bursts", func(t *testing.T) {
		leftAlone(t, sim.Service{Shape: sim.Uniform, Batch: 40}.Run(newDoor(t, ""), 1, typical(60, 0.3))...)
	})
	rig.Bubble(t, "errors", func(t *testing.T) {
		d := newDoor(t, "")
		uniform.Run(d, 1, typical(10, 0.7))
		d.ended = func(e entry.Entry) { e.Fail(rig.ErrBoom) }
		leftAlone(t, uniform.Run(d, 1, typical(20, 0.7))...)
	})
	rig.Bubble(t, "a call a minute", func(t *testing.T) {
		leftAlone(t, uniform.Run(newDoor(t, ""), 1, typical(36_000, 1.0/12_000), typical(10, 0.7))...)
	})
	rig.Bubble(t, "ten times slower", func(t *testing.T) {
		slow := sim.Offer(30, 400, time.Second, 0.25)
		leftAlone(t, lastOf(uniform.Run(newDoor(t, ""), 1, sim.Offer(10, 400, work, 0.025), slow, slow)))
	})
}

func TestAutoShedsLowFirstAndHighLast(t *testing.T) {
	levels := []entry.Level{entry.Low, entry.Normal, entry.High}
	for name, c := range map[string]struct {
		fields      string
		loads       [3]float64
		least, most [3]int // percent admitted
	}{
		"too much Low":    {"", [3]float64{1.5, 0.3, 0.2}, [3]int{25, 97, 100}, [3]int{40, 100, 100}},
		"too much Normal": {"", [3]float64{0.5, 1.5, 0.3}, [3]int{0, 35, 100}, [3]int{15, 50, 100}},
		"too much High":   {"", [3]float64{0.3, 0.3, 2}, [3]int{0, 0, 40}, [3]int{15, 25, 52}},
		"for each key":    {"per: user", [3]float64{1.5, 0.3, 0.2}, [3]int{25, 97, 100}, [3]int{40, 100, 100}},
		"with a reserve":  {"reserve: 30%", [3]float64{0.5, 1.5, 0.3}, [3]int{0, 35, 100}, [3]int{15, 50, 100}},
	} {
		rig.Bubble(t, name, func(t *testing.T) {
			d, rng, total := newDoor(t, c.fields), rand.New(rand.NewPCG(1, 2)), c.loads[0]+c.loads[1]+c.loads[2]
			var offered, admitted [3]int
			level, counted := 0, time.Now().Add(15*time.Second)
			d.options = func() []entry.Option {
				level = 0
				for x := rng.Float64() * total; x > c.loads[level]; level++ {
					x -= c.loads[level]
				}
				return []entry.Option{entry.Priority(levels[level]), rig.User("ann")}
			}
			d.decided = func(ok bool) {
				if time.Now().After(counted) {
					if offered[level]++; ok {
						admitted[level]++
					}
				}
			}
			copes(t, lastOf(uniform.Run(d, 1, typical(15, total), typical(20, total))))
			for i, level := range levels {
				check.Between(t, fmt.Sprint("percent admitted of ", level), 100*admitted[i]/offered[i], c.least[i], c.most[i])
			}
		})
	}
}

func TestAutoLearnsNothingFromCallsThatAreLeftOut(t *testing.T) {
	for name, leaveOut := range map[string]func(entry.Entry){
		"ignored":  entry.Entry.Ignore,
		"untimed":  entry.Entry.Untimed,
		"canceled": func(e entry.Entry) { e.Fail(context.Canceled) },
	} {
		rig.Bubble(t, name, func(t *testing.T) {
			d := newDoor(t, "")
			uniform.Run(d, 1, typical(5, 0.5))
			d.ended = leaveOut
			leftAlone(t, uniform.Run(d, 1, typical(10, 2))...)
			d.ended = nil
			copes(t, lastOf(uniform.Run(d, 1, typical(15, 2), typical(10, 2))))
		})
	}
}

func TestAutoBesideStreams(t *testing.T) {
	for name, health := range map[string]float64{"from the start": 0, "in good health": 20} {
		rig.Bubble(t, name, func(t *testing.T) {
			d := newDoor(t, "")
			defer rig.ExitAll(d.Hold("A", 200, 200))
			results := uniform.Run(d, 1, typical(health, 0.5), typical(15, 2), typical(30, 2))
			leftAlone(t, results[0])
			copes(t, results[2])
		})
	}
}
