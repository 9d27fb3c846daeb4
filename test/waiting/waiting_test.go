package waiting

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestCallsWaitForTheirTurn(t *testing.T) {
	rig.EachRate(t, func(t *testing.T, rule string) {
		r := rig.New(t, rig.FlowRule("name: r, wait: 2s, "+rule))
		callers := r.StartMany(4)
		rig.Expect("admitted 0s, waiting, waiting, rate 0s", callers...)
		check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, 3*time.Second)
		check.Equal(t, "Waiting", [...]int{int(r.Stats("A").Waiting), r.Rule("r").Waiting, r.MustUsage("r", "A").Waiting}, [...]int{2, 2, 2})
		rig.Expect("admitted 0s", r.Start(entry.Weight(0)))

		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, admitted 1s, admitted 2s, rate 0s", callers...)
		for _, c := range callers {
			c.Exit()
			check.Equal(t, "Waited", c.Waited(), c.Took)
		}
		stats := r.Stats("A")
		check.Equal(t, "Passed, Blocked, Waiting", [...]int64{stats.Passed, stats.Blocked, stats.Waiting}, [...]int64{4, 2, 0})
	})
}

func TestConcurrencyWaitersTakeFreedPermitsInOrder(t *testing.T) {
	rig.PlainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		r := rig.New(t, rig.FlowRule("concurrency: 2, wait: 5s"+more))
		first, heavy, light, last := r.Start(), r.Start(entry.Weight(2)), r.Start(), r.Start(entry.Weight(2))
		check.Equal(t, "too heavy ever to fit", r.Blocks("A", entry.Weight(3)).Permanent, true)
		rig.Advance(time.Second)
		first.Exit()
		rig.Expect("admitted 1s, waiting, waiting", heavy, light, last)
		rig.Advance(time.Second)
		heavy.Exit()
		rig.Advance(time.Minute)
		rig.Expect("admitted 2s, concurrency 5s", light, last)
	})
}

func TestEachKeyHasItsOwnQueue(t *testing.T) {
	for _, rule := range []string{"qps: 1", "concurrency: 1"} {
		rig.Bubble(t, rule, func(t *testing.T) {
			r := rig.New(t, rig.FlowRule(rule+", wait: 1m, queue: 1, per: user"))
			for _, name := range []string{"ann", "bob"} {
				rig.Expect("admitted 0s, waiting", r.StartMany(2, rig.User(name))...)
				r.Blocks("A", rig.User(name))
			}
		})
	}
}

func TestQueueBoundsTheWaiters(t *testing.T) {
	rig.EachRate(t, func(t *testing.T, rule string) {
		r := rig.New(t, rig.FlowRule("wait: 1m, queue: 2, "+rule))
		rig.Expect("admitted 0s, waiting, waiting, rate 0s", r.StartMany(4)...)
		rig.Advance(time.Second)
		rig.Expect("waiting, rate 0s", r.StartMany(2)...)

		r = rig.New(t, rig.FlowRule("wait: 1m, queue: 0, "+rule))
		rig.Expect("admitted 0s, rate 0s", r.StartMany(2)...)
	})
}

func TestCallsOwnBoundsOnWaiting(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		maxWait, deadline time.Duration
		rate, concurrency string
	}{
		"no wait":              {0, 9 * s, "rate 0s", "concurrency 0s"},
		"too short a wait":     {s - 1, 9 * s, "rate 0s", "concurrency 999.999999ms"},
		"just long enough":     {s, 9 * s, "admitted 1s", "concurrency 1s"},
		"beyond the rule's":    {8 * s, 9 * s, "admitted 1s", "concurrency 2s"},
		"deadline before turn": {8 * s, s / 2, "rate 0s", "context deadline exceeded 500ms"},
		"deadline at turn":     {8 * s, s, "rate 0s", "context deadline exceeded 1s"},
		"deadline after turn":  {8 * s, s + 1, "admitted 1s", "context deadline exceeded 1.000000001s"},
	} {
		for rule, want := range map[string]string{"qps: 1": c.rate, "concurrency: 1": c.concurrency} {
			rig.PlainAndKeyed(t, name+", "+rule, func(t *testing.T, more string) {
				r := rig.New(t, rig.FlowRule(rule+", wait: 2s"+more))
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				r.Start()
				second := r.StartIn(ctx, "A", entry.MaxWait(c.maxWait))
				rig.Advance(time.Minute)
				rig.Expect(want, second)
			})
		}
	}
}

func TestCanceledWaiterLeavesAtOnceAndGivesBackItsTurn(t *testing.T) {
	rig.EachRate(t, func(t *testing.T, rule string) {
		r := rig.New(t, rig.FlowRule("wait: 10s, "+rule))
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		rig.Expect("context canceled 0s, admitted 0s", r.StartIn(ended, "A"), r.Start())

		b := r.Start()
		rig.Advance(200 * time.Millisecond)
		b.Cancel()
		rig.Expect("context canceled 200ms", b)
		rig.Advance(100 * time.Millisecond)
		later := r.StartMany(3)
		later[1].Cancel() // from the middle of the queue
		rig.Advance(time.Minute)
		rig.Expect("admitted 700ms, context canceled 0s, admitted 1.7s", later...)
		check.Equal(t, "Passed and Blocked", r.Stats("A").Passed+r.Stats("A").Blocked, 3)
	})
}

func TestWaitersThatGiveUpEatNoCapacity(t *testing.T) {
	rig.PlainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		const wait = 50 * time.Millisecond
		r := rig.New(t, rig.FlowRule("concurrency: 8, wait: 50ms"+more))
		for round := range 1000 {
			held, waiters := r.Hold("A", 8, 8), r.StartMany(3)
			// The permits come back before, as and after the waiters give up.
			time.AfterFunc(wait+time.Duration(round%3-1), func() { rig.ExitAll(held) })
			time.AfterFunc(wait-time.Duration(round%2), waiters[0].Cancel)
			rig.Advance(2 * wait)
			for _, w := range waiters {
				<-w.Done
				w.Exit()
			}
		}
		check.Equal(t, "InFlight", r.Stats("A").InFlight, 0)
		check.Equal(t, "Waiting", r.Stats("A").Waiting, 0)
		r.Hold("A", 8, 9)
	})
}

func TestCloseReleasesWaiters(t *testing.T) {
	for _, rule := range []string{"qps: 1", "concurrency: 1"} {
		rig.PlainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule(rule+", wait: 1m"+more))
			callers, start := r.StartMany(3), time.Now()
			r.Close()
			for _, c := range callers[1:] {
				<-c.Done
				check.Equal(t, "is ErrClosed", errors.Is(c.Err, spillway.ErrClosed), true)
			}
			r.Blocks("A")
			check.Equal(t, "time passed", time.Since(start), 0)
			callers[0].Exit()
			rig.Advance(time.Second)
			r.Hold("A", 1, 2)
		})
	}
}

func TestBreakerIsAskedAgainOnWaking(t *testing.T) {
	for rule, want := range map[string]string{"rate: 1/2s": "breaker 2s", "concurrency: 1": "breaker 1s"} {
		rig.PlainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule("name: r, wait: 1m, "+rule+more)+"\n"+rig.DegradeRule("error_count: 1"+more))
			callers := r.StartMany(2)
			rig.Advance(time.Second)
			callers[0].Fail(rig.ErrBoom)
			callers[0].Exit()
			rig.Advance(time.Second)
			rig.Expect(want, callers[1])
			check.Equal(t, "Used", r.MustUsage("r", "A").Used, 0)
		})
	}
}

func TestWaiterDoesNotHoldTheProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("rate: 1/min, wait: 1h, when: {user: slow}")+"\n"+rig.DegradeRule("error_count: 1"))
		r.Offer("A", 1, rig.ErrBoom, rig.User("slow"))
		rig.Advance(5 * time.Second)
		rig.Expect("waiting", r.Start(rig.User("slow")))
		r.Admits("A", 1, 1)
		r.BreakersAre(degrade.Closed)
	})
}

func TestWaitingIsNotLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 1, wait: 1m")+"\n"+rig.DegradeRule("slow_ratio: 1%, slow_after: 100ms, min_calls: 1"))
		for range 4 {
			e := r.Hold("A", 1, 1)[0]
			time.Sleep(10 * time.Millisecond)
			e.Exit()
		}
		r.BreakersAre(degrade.Closed)
		check.Between(t, "P99", r.Stats("A").P99, 8*time.Millisecond, 12*time.Millisecond)
	})
}

func TestTwoRatesThatWait(t *testing.T) {
	rig.PlainAndKeyed(t, "rates", func(t *testing.T, more string) {
		r := rig.New(t, "flow: [{resource: A, qps: 1, wait: 11s}, {resource: A, rate: 2/10s, wait: 11s"+more+"}]")
		callers := r.StartMany(4)
		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, admitted 1s, admitted 10s, admitted 11s", callers...)
	})
}

func TestPermitIsNotUsedLaterThanItWasCounted(t *testing.T) {
	rig.EachRate(t, func(t *testing.T, rule string) {
		r := rig.New(t, "flow: [{resource: A, concurrency: 3, wait: 1m}, {resource: A, wait: 1m, "+rule+"}]")
		full, callers := r.Hold("A", 3, 3), r.StartMany(3) // two seconds have passed
		rig.Advance(10 * time.Second)
		rig.ExitAll(full)
		rig.Advance(time.Minute)
		// They left the first queue together, so they reach the second in any order.
		slices.SortFunc(callers, func(a, b *rig.Caller) int { return strings.Compare(a.Outcome(), b.Outcome()) })
		rig.Expect("admitted 10s, admitted 11s, admitted 12s", callers...)
	})
}

func TestWaitIsForAllQueuesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, rate: 1/2s, wait: 3s}, {resource: A, concurrency: 1, wait: 3s}]")
		callers := r.StartMany(2)
		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, concurrency 3s", callers...)
	})
}

func TestRuleWithNoWaitIsAskedOnArrivalAndOnWaking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, qps: 1, wait: 1m, per: user}, {resource: A, concurrency: 1}]")
		first := r.Start(rig.User("ann"))
		rig.Expect("concurrency 0s", r.Start(rig.User("ann")))
		first.Exit()
		waiter, other := r.Start(rig.User("ann")), r.Start(rig.User("bob"))
		rig.Advance(time.Second)
		rig.Expect("concurrency 1s, admitted 0s", waiter, other)
		other.Exit()
		rig.Expect("admitted 0s", r.Start(rig.User("ann"))) // the turn was given back
	})
}

func TestSlowKeyDoesNotFillThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, rate: 1/min, wait: 1h, per: user}, {resource: A, concurrency: 2, wait: 1h}]")
		r.Admits("A", 1, 1, rig.User("slow"))
		rig.Expect("waiting, waiting, waiting", r.StartMany(3, rig.User("slow"))...)
		rig.Expect("admitted 0s, admitted 0s", r.Start(rig.User("ann")), r.Start(rig.User("bob")))
	})
}
