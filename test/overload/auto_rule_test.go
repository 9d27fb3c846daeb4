package overload

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	sim "github.com/spillway-go/spillway/internal/testkit/servicesim"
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
	rig.Bubble(t, "as learnt", func(t *testing.T) {
		d := overloaded(t, "")
		limit := d.limit()
		check.Between(t, "limit", limit, 24, 32)
		check.Equal(t, "limit in Rules", d.Rules()[0].Limit, float64(limit))
		defer rig.ExitAll(d.Hold("A", limit, 100))
		check.Equal(t, "block", d.Blocks("A"), entry.BlockError{Resource: "A", Rule: "auto", Reason: entry.ReasonOverload})
		d.Admits("A", 1, 1, entry.Weight(0))
	})
	rig.Bubble(t, "max while healthy", func(t *testing.T) {
		d := newDoor(t, "max: 50, reserve: 20%")
		check.Equal(t, "permanent", d.Blocks("A", entry.Weight(41)).Permanent, true)
		defer rig.ExitAll(d.Hold("A", 40, 100))
		defer rig.ExitAll(d.Hold("A", 10, 100, entry.Priority(entry.High)))
	})
	rig.Bubble(t, "never below min", func(t *testing.T) {
		d := newDoor(t, "min: 50")
		d.decided = func(admitted bool) {
			if n := d.Stats("A").InFlight; !admitted && n < 50 {
				t.Fatalf("a call was blocked with %d in flight", n)
			}
		}
		check.Between(t, "mean in flight", int(lastOf(uniform.Run(d, 1, typical(15, 2), typical(30, 2))).InFlight()), 48, 55)
	})
	rig.Bubble(t, "below a max that hides the queue", func(t *testing.T) {
		copes(t, lastOf(uniform.Run(newDoor(t, "max: 70"), 1, typical(10, 0.9), typical(15, 2), typical(10, 2))))
	})
	rig.Bubble(t, "in permits", func(t *testing.T) {
		d := overloaded(t, "", entry.Weight(10))
		check.Between(t, "limit", d.limit(), 240, 320)
		d.Admits("A", 1, 1, entry.Weight(1000)) // alone, or it could never pass
	})
	rig.Bubble(t, "until it is reset", func(t *testing.T) {
		d := overloaded(t, "")
		if err := d.Reset("auto", "A"); err != nil {
			t.Fatal(err)
		}
		check.Equal(t, "limit", d.limit(), 10_000)
	})
	rig.Bubble(t, "until calls stay away", func(t *testing.T) {
		d := overloaded(t, "")
		time.Sleep(30 * time.Second)
		rig.ExitAll(d.Hold("A", 100, 100))
	})
	rig.Bubble(t, "but not in a dry run", func(t *testing.T) {
		d := newDoor(t, "dry_run: true")
		leftAlone(t, uniform.Run(d, 1, typical(10, 2))...)
		check.Between(t, "WouldBlock", int(d.Rules()[0].WouldBlock), 500, 4000)
	})
}

func TestAutoInARush(t *testing.T) {
	rig.Bubble(t, "only some calls are timed", func(t *testing.T) {
		at := func(seconds float64) sim.Phase { return sim.Offer(seconds, 80, 2*time.Millisecond, 1.5) }
		copes(t, lastOf(uniform.Run(newDoor(t, "max: 1000"), 1, at(1), at(0.25))))
	})
}

func TestAutoSurvivesReloads(t *testing.T) {
	for _, per := range []string{"", "per: user, "} {
		rig.Bubble(t, per, func(t *testing.T) {
			ann, low := rig.User("ann"), entry.Priority(entry.Low)
			d := overloaded(t, per, ann)
			limit := d.limit(ann)
			held := d.Hold("A", 10, 10, ann, low)

			d.MustLoad(rig.AutoRule(per + "max: 500"))
			rig.ExitAll(d.Hold("A", limit-10, 100, ann, low))

			d.MustLoad(rig.FlowRule(per + "name: auto, concurrency: 15"))
			held = append(held, d.Hold("A", 5, 100, ann)...)
			d.MustLoad(rig.AutoRule(per))
			rig.ExitAll(d.Hold("A", limit-15, 100, ann, low))

			rig.ExitAll(held)
			rig.ExitAll(d.Hold("A", limit, 100, ann))
			d.MustLoad(rig.AutoRule(per + "max: 20"))
			rig.ExitAll(d.Hold("A", 20, 100, ann))
		})
	}
}

func TestAutoLearnsForEachKey(t *testing.T) {
	rig.Bubble(t, "per", func(t *testing.T) {
		d := overloaded(t, "per: user", rig.User("ann"))
		check.Between(t, "Ann's limit", d.limit(rig.User("ann")), 24, 32)
		check.Equal(t, "Bob's limit", d.limit(rig.User("bob")), 10_000)
	})
	for shared, most := range map[string]int{"false": 100, "true": 32} {
		rig.Bubble(t, "pattern, shared "+shared, func(t *testing.T) {
			d := &door{Rig: rig.New(t, `flow: [{resource: "*", concurrency: auto, shared: `+shared+`}]`)}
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
			check.Between(t, "admitted to A", admitted("A"), 24, 32)
			check.Between(t, "admitted to B", admitted("B"), most-8, most)
		})
	}
	rig.Bubble(t, "in bounded memory", func(t *testing.T) {
		d := overloaded(t, "per: user, max_keys: 50", rig.User("ann"))
		for i := range 5000 {
			d.Admits("A", 1, 1, rig.User(strconv.Itoa(i)))
		}
		check.Between(t, "keys", d.Rules()[0].Keys, 1, 50)
		check.Between(t, "Ann's limit", d.limit(rig.User("ann")), 24, 32)
	})
}

// Clients really wait here, so the service is made of goroutines.
func TestAutoWithWait(t *testing.T) {
	rig.Bubble(t, "its own queue is not latency", func(t *testing.T) {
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
		check.Between(t, "calls done", int(done.Load()), 1400, 1520)
		check.Equal(t, "slow calls", slow.Load(), 0)
		check.Equal(t, "blocked calls", blocked.Load(), 0)
	})
}

func TestAutoNeverPassesMax(t *testing.T) {
	for _, per := range []string{"", "per: user, "} {
		r := rig.New(t, rig.AutoRule(per+"max: 3"))
		documents := []string{rig.FlowRule(per + "name: auto, concurrency: 3"), rig.AutoRule(per + "max: 3, wait: 1ms"), rig.AutoRule(per + "max: 3")}
		var inFlight, turn atomic.Int64
		stop := rig.Meanwhile(1, func() { r.MustLoad(documents[turn.Add(1)%3]) })
		over := rig.Together(8, func(int) (over int) {
			for i := range 2000 {
				level := []entry.Level{entry.Low, entry.Normal, entry.High}[i%3]
				if e, err := r.Entry(t.Context(), "A", rig.User("ann"), entry.Priority(level)); err == nil {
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
		check.Equal(t, "calls past the limit", over, 0)
		rig.ExitAll(r.Hold("A", 3, 4, rig.User("ann"), entry.MaxWait(0)))
	}
}

func TestAutoWithRelate(t *testing.T) {
	rig.Bubble(t, "gives way while the other resource is overloaded", func(t *testing.T) {
		d := &door{Rig: rig.New(t, "flow: [{resource: B, relate: A, concurrency: auto}]")}
		var passed int
		d.decided = func(bool) { passed += d.Offer("B", 1, nil) }
		healthy := uniform.Run(d, 1, typical(10, 0.6))[0]
		check.Equal(t, "passed in good health", passed, healthy.Offered)
		passed = 0
		busy := uniform.Run(d, 1, typical(10, 2))[0]
		leftAlone(t, busy)
		check.Between(t, "percent passed in the overload", 100*passed/busy.Offered, 0, 50)
	})
}
