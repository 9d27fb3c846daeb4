package spillway_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
	sim "github.com/spillway-go/spillway/internal/servicesim"
)

// overloaded returns a door that has learnt a limit of about 28, with no call in flight.
func overloaded(t *testing.T, fields string, opts ...entry.Option) *door {
	t.Helper()
	d := newDoor(t, fields)
	d.options = func() []entry.Option { return opts }
	uniform.Run(d, 1, typical(8, 2))
	return d
}

func TestAutoIsALimit(t *testing.T) {
	bubble(t, "as learnt", func(t *testing.T) {
		d := overloaded(t, "")
		limit := d.limit()
		between(t, "limit", limit, 24, 32)
		equal(t, "limit in Rules", d.Rules()[0].Limit, float64(limit))
		defer exitAll(d.hold("A", limit, 100))
		equal(t, "block", d.blocks("A"), entry.BlockError{Resource: "A", Rule: "auto", Reason: entry.ReasonOverload})
		d.admits("A", 1, 1, entry.Weight(0))
	})
	bubble(t, "max while healthy", func(t *testing.T) {
		d := newDoor(t, "max: 50, reserve: 20%")
		equal(t, "permanent", d.blocks("A", entry.Weight(41)).Permanent, true)
		defer exitAll(d.hold("A", 40, 100))
		defer exitAll(d.hold("A", 10, 100, entry.Priority(entry.High)))
	})
	bubble(t, "never below min", func(t *testing.T) {
		d := newDoor(t, "min: 50")
		d.decided = func(admitted bool) {
			if n := d.Stats("A").InFlight; !admitted && n < 50 {
				t.Fatalf("a call was blocked with %d in flight", n)
			}
		}
		between(t, "mean in flight", int(lastOf(uniform.Run(d, 1, typical(15, 2), typical(30, 2))).InFlight()), 48, 55)
	})
	bubble(t, "below a max that hides the queue", func(t *testing.T) {
		copes(t, lastOf(uniform.Run(newDoor(t, "max: 70"), 1, typical(10, 0.9), typical(15, 2), typical(10, 2))))
	})
	bubble(t, "in permits", func(t *testing.T) {
		d := overloaded(t, "", entry.Weight(10))
		between(t, "limit", d.limit(), 240, 320)
		d.admits("A", 1, 1, entry.Weight(1000)) // alone, or it could never pass
	})
	bubble(t, "until it is reset", func(t *testing.T) {
		d := overloaded(t, "")
		if err := d.Reset("auto", "A"); err != nil {
			t.Fatal(err)
		}
		equal(t, "limit", d.limit(), 10_000)
	})
	bubble(t, "until calls stay away", func(t *testing.T) {
		d := overloaded(t, "")
		time.Sleep(30 * time.Second)
		exitAll(d.hold("A", 100, 100))
	})
	bubble(t, "but not in a dry run", func(t *testing.T) {
		d := newDoor(t, "dry_run: true")
		leftAlone(t, uniform.Run(d, 1, typical(10, 2))...)
		between(t, "WouldBlock", int(d.Rules()[0].WouldBlock), 500, 4000)
	})
}

func TestAutoInARush(t *testing.T) {
	bubble(t, "only some calls are timed", func(t *testing.T) {
		at := func(seconds float64) sim.Phase { return sim.Offer(seconds, 80, 2*time.Millisecond, 1.5) }
		copes(t, lastOf(uniform.Run(newDoor(t, "max: 1000"), 1, at(1), at(0.25))))
	})
}

func TestAutoSurvivesReloads(t *testing.T) {
	for _, per := range []string{"", "per: user, "} {
		bubble(t, per, func(t *testing.T) {
			ann, low := user("ann"), entry.Priority(entry.Low)
			d := overloaded(t, per, ann)
			limit := d.limit(ann)
			held := d.hold("A", 10, 10, ann, low)

			d.load(autoRule(per + "max: 500"))
			exitAll(d.hold("A", limit-10, 100, ann, low))

			d.load(flowRule(per + "name: auto, concurrency: 15"))
			held = append(held, d.hold("A", 5, 100, ann)...)
			d.load(autoRule(per))
			exitAll(d.hold("A", limit-15, 100, ann, low))

			exitAll(held)
			exitAll(d.hold("A", limit, 100, ann))
			d.load(autoRule(per + "max: 20"))
			exitAll(d.hold("A", 20, 100, ann))
		})
	}
}

func TestAutoLearnsForEachKey(t *testing.T) {
	bubble(t, "per", func(t *testing.T) {
		d := overloaded(t, "per: user", user("ann"))
		between(t, "Ann's limit", d.limit(user("ann")), 24, 32)
		equal(t, "Bob's limit", d.limit(user("bob")), 10_000)
	})
	for shared, most := range map[string]int{"false": 100, "true": 32} {
		bubble(t, "pattern, shared "+shared, func(t *testing.T) {
			d := &door{rig: newRig(t, `flow: [{resource: "*", concurrency: auto, shared: `+shared+`}]`)}
			uniform.Run(d, 1, typical(8, 2))
			admitted := func(resource string) (n int) {
				for range 100 {
					e, err := d.Entry(t.Context(), resource)
					defer e.Exit()
					if err == nil {
						n++
					}
				}
				return n
			}
			between(t, "admitted to A", admitted("A"), 24, 32)
			between(t, "admitted to B", admitted("B"), most-8, most)
		})
	}
	bubble(t, "in bounded memory", func(t *testing.T) {
		d := overloaded(t, "per: user, max_keys: 50", user("ann"))
		for i := range 5000 {
			d.admits("A", 1, 1, user(strconv.Itoa(i)))
		}
		between(t, "keys", d.Rules()[0].Keys, 1, 50)
		between(t, "Ann's limit", d.limit(user("ann")), 24, 32)
	})
}

// Clients really wait here, so the service is made of goroutines.
func TestAutoWithWait(t *testing.T) {
	bubble(t, "its own queue is not latency", func(t *testing.T) {
		const workers, work = 10, 100 * time.Millisecond
		d := newDoor(t, "wait: 5s")
		ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
		defer stop()
		free, counted := make(chan struct{}, workers), time.Now().Add(15*time.Second)
		var done, slow, blocked atomic.Int64
		var clients sync.WaitGroup
		for range 100 {
			clients.Go(func() {
				for ctx.Err() == nil {
					e, err := d.Entry(ctx, "A")
					if err != nil {
						if errors.Is(err, entry.ErrBlocked) {
							blocked.Add(1)
						}
						continue
					}
					start := time.Now()
					free <- struct{}{}
					time.Sleep(work)
					<-free
					e.Exit()
					if start.After(counted) {
						if done.Add(1); time.Since(start) > 2*work {
							slow.Add(1)
						}
					}
				}
			})
		}
		clients.Wait()
		between(t, "calls done", int(done.Load()), 1400, 1520)
		equal(t, "slow calls", slow.Load(), 0)
		equal(t, "blocked calls", blocked.Load(), 0)
	})
}

func TestAutoNeverPassesMax(t *testing.T) {
	for _, per := range []string{"", "per: user, "} {
		r := newRig(t, autoRule(per+"max: 3"))
		documents := []string{flowRule(per + "name: auto, concurrency: 3"), autoRule(per + "max: 3, wait: 1ms"), autoRule(per + "max: 3")}
		var inFlight, turn atomic.Int64
		stop := meanwhile(1, func() { r.load(documents[turn.Add(1)%3]) })
		over := together(8, func() (over int) {
			for i := range 2000 {
				level := []entry.Level{entry.Low, entry.Normal, entry.High}[i%3]
				if e, err := r.Entry(t.Context(), "A", user("ann"), entry.Priority(level)); err == nil {
					if inFlight.Add(1) > 3 {
						over++
					}
					inFlight.Add(-1)
					e.Exit()
				}
			}
			return over
		})
		stop()
		equal(t, "calls past the limit", over, 0)
		exitAll(r.hold("A", 3, 4, user("ann"), entry.MaxWait(0)))
	}
}

func TestAutoWithRelate(t *testing.T) {
	bubble(t, "gives way while the other resource is overloaded", func(t *testing.T) {
		d := &door{rig: newRig(t, "flow: [{resource: B, relate: A, concurrency: auto}]")}
		var passed int
		d.decided = func(bool) { passed += d.offer("B", 1, nil) }
		healthy := uniform.Run(d, 1, typical(10, 0.6))[0]
		equal(t, "passed in good health", passed, healthy.Offered)
		passed = 0
		busy := uniform.Run(d, 1, typical(10, 2))[0]
		leftAlone(t, busy)
		between(t, "percent passed in the overload", 100*passed/busy.Offered, 0, 50)
	})
}
