package spillway_test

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
)

// onePerSecond are rules of each algorithm whose turns come at whole seconds.
var onePerSecond = []string{
	"qps: 1",
	"qps: 1, algorithm: fixed-window",
	"qps: 1, algorithm: token-bucket",
	"qps: 1, algorithm: leaky-bucket",
}

// eachRate runs a test on each of those, plain and keyed.
func eachRate(t *testing.T, test func(t *testing.T, rule string)) {
	t.Helper()
	for _, rule := range onePerSecond {
		plainAndKeyed(t, rule, func(t *testing.T, more string) { test(t, rule+more) })
	}
}

func TestCallsWaitForTheirTurn(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, flowRule("name: r, wait: 2s, "+rule))
		callers := r.startMany(4)
		expect("admitted 0s, waiting, waiting, rate 0s", callers...)
		equal(t, "RetryAfter", r.blocks("A").RetryAfter, 3*time.Second)
		equal(t, "Waiting", [...]int{int(r.Stats("A").Waiting), r.rule("r").Waiting, r.usage("r", "A").Waiting}, [...]int{2, 2, 2})
		expect("admitted 0s", r.start(entry.Weight(0)))

		advance(time.Minute)
		expect("admitted 0s, admitted 1s, admitted 2s, rate 0s", callers...)
		for _, c := range callers {
			c.Exit()
			equal(t, "Waited", c.Waited(), c.took)
		}
		stats := r.Stats("A")
		equal(t, "Passed, Blocked, Waiting", [...]int64{stats.Passed, stats.Blocked, stats.Waiting}, [...]int64{4, 2, 0})
	})
}

func TestConcurrencyWaitersTakeFreedPermitsInOrder(t *testing.T) {
	plainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		r := newRig(t, flowRule("concurrency: 2, wait: 5s"+more))
		first, heavy, light, last := r.start(), r.start(entry.Weight(2)), r.start(), r.start(entry.Weight(2))
		equal(t, "too heavy ever to fit", r.blocks("A", entry.Weight(3)).Permanent, true)
		advance(time.Second)
		first.Exit()
		expect("admitted 1s, waiting, waiting", heavy, light, last)
		advance(time.Second)
		heavy.Exit()
		advance(time.Minute)
		expect("admitted 2s, concurrency 5s", light, last)
	})
}

func TestEachKeyHasItsOwnQueue(t *testing.T) {
	for _, rule := range []string{"qps: 1", "concurrency: 1"} {
		bubble(t, rule, func(t *testing.T) {
			r := newRig(t, flowRule(rule+", wait: 1m, queue: 1, per: user"))
			for _, name := range []string{"ann", "bob"} {
				expect("admitted 0s, waiting", r.startMany(2, user(name))...)
				r.blocks("A", user(name))
			}
		})
	}
}

func TestQueueBoundsTheWaiters(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, flowRule("wait: 1m, queue: 2, "+rule))
		expect("admitted 0s, waiting, waiting, rate 0s", r.startMany(4)...)
		advance(time.Second)
		expect("waiting, rate 0s", r.startMany(2)...)

		r = newRig(t, flowRule("wait: 1m, queue: 0, "+rule))
		expect("admitted 0s, rate 0s", r.startMany(2)...)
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
			plainAndKeyed(t, name+", "+rule, func(t *testing.T, more string) {
				r := newRig(t, flowRule(rule+", wait: 2s"+more))
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				r.start()
				second := r.startIn(ctx, "A", entry.MaxWait(c.maxWait))
				advance(time.Minute)
				expect(want, second)
			})
		}
	}
}

func TestCanceledWaiterLeavesAtOnceAndGivesBackItsTurn(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, flowRule("wait: 10s, "+rule))
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		expect("context canceled 0s, admitted 0s", r.startIn(ended, "A"), r.start())

		b := r.start()
		advance(200 * time.Millisecond)
		b.cancel()
		expect("context canceled 200ms", b)
		advance(100 * time.Millisecond)
		later := r.startMany(3)
		later[1].cancel() // from the middle of the queue
		advance(time.Minute)
		expect("admitted 700ms, context canceled 0s, admitted 1.7s", later...)
		equal(t, "Passed and Blocked", r.Stats("A").Passed+r.Stats("A").Blocked, 3)
	})
}

func TestWaitersThatGiveUpEatNoCapacity(t *testing.T) {
	plainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		const wait = 50 * time.Millisecond
		r := newRig(t, flowRule("concurrency: 8, wait: 50ms"+more))
		for round := range 1000 {
			held, waiters := r.hold("A", 8, 8), r.startMany(3)
			// The permits come back before, as and after the waiters give up.
			time.AfterFunc(wait+time.Duration(round%3-1), func() { exitAll(held) })
			time.AfterFunc(wait-time.Duration(round%2), waiters[0].cancel)
			advance(2 * wait)
			for _, w := range waiters {
				<-w.done
				w.Exit()
			}
		}
		equal(t, "InFlight", r.Stats("A").InFlight, 0)
		equal(t, "Waiting", r.Stats("A").Waiting, 0)
		r.hold("A", 8, 9)
	})
}

func TestCloseReleasesWaiters(t *testing.T) {
	for _, rule := range []string{"qps: 1", "concurrency: 1"} {
		plainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := newRig(t, flowRule(rule+", wait: 1m"+more))
			callers, start := r.startMany(3), time.Now()
			r.Close()
			for _, c := range callers[1:] {
				<-c.done
				equal(t, "is ErrClosed", errors.Is(c.err, spillway.ErrClosed), true)
			}
			r.blocks("A")
			equal(t, "time passed", time.Since(start), 0)
			callers[0].Exit()
			advance(time.Second)
			r.hold("A", 1, 2)
		})
	}
}

func TestBreakerIsAskedAgainOnWaking(t *testing.T) {
	for rule, want := range map[string]string{"rate: 1/2s": "breaker 2s", "concurrency: 1": "breaker 1s"} {
		plainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := newRig(t, flowRule("name: r, wait: 1m, "+rule+more)+"\n"+degradeRule("error_count: 1"+more))
			callers := r.startMany(2)
			advance(time.Second)
			callers[0].Fail(errBoom)
			callers[0].Exit()
			advance(time.Second)
			expect(want, callers[1])
			equal(t, "Used", r.usage("r", "A").Used, 0)
		})
	}
}

func TestWaiterDoesNotHoldTheProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("rate: 1/min, wait: 1h, when: {user: slow}")+"\n"+degradeRule("error_count: 1"))
		r.offer("A", 1, errBoom, user("slow"))
		advance(5 * time.Second)
		expect("waiting", r.start(user("slow")))
		r.admits("A", 1, 1)
		r.breakersAre(degrade.Closed)
	})
}

func TestWaitingIsNotLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("qps: 1, wait: 1m")+"\n"+degradeRule("slow_ratio: 1%, slow_after: 100ms, min_calls: 1"))
		for range 4 {
			e := r.hold("A", 1, 1)[0]
			time.Sleep(10 * time.Millisecond)
			e.Exit()
		}
		r.breakersAre(degrade.Closed)
		between(t, "P99", r.Stats("A").P99, 8*time.Millisecond, 12*time.Millisecond)
	})
}

func TestTwoRatesThatWait(t *testing.T) {
	plainAndKeyed(t, "rates", func(t *testing.T, more string) {
		r := newRig(t, "flow: [{resource: A, qps: 1, wait: 11s}, {resource: A, rate: 2/10s, wait: 11s"+more+"}]")
		callers := r.startMany(4)
		advance(time.Minute)
		expect("admitted 0s, admitted 1s, admitted 10s, admitted 11s", callers...)
	})
}

func TestPermitIsNotUsedLaterThanItWasCounted(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, "flow: [{resource: A, concurrency: 3, wait: 1m}, {resource: A, wait: 1m, "+rule+"}]")
		full, callers := r.hold("A", 3, 3), r.startMany(3) // two seconds have passed
		advance(10 * time.Second)
		exitAll(full)
		advance(time.Minute)
		// They left the first queue together, so they reach the second in any order.
		slices.SortFunc(callers, func(a, b *caller) int { return strings.Compare(a.outcome(), b.outcome()) })
		expect("admitted 10s, admitted 11s, admitted 12s", callers...)
	})
}

func TestWaitIsForAllQueuesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, rate: 1/2s, wait: 3s}, {resource: A, concurrency: 1, wait: 3s}]")
		callers := r.startMany(2)
		advance(time.Minute)
		expect("admitted 0s, concurrency 3s", callers...)
	})
}

func TestRuleWithNoWaitIsAskedOnArrivalAndOnWaking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, qps: 1, wait: 1m, per: user}, {resource: A, concurrency: 1}]")
		first := r.start(user("ann"))
		expect("concurrency 0s", r.start(user("ann")))
		first.Exit()
		waiter, other := r.start(user("ann")), r.start(user("bob"))
		advance(time.Second)
		expect("concurrency 1s, admitted 0s", waiter, other)
		other.Exit()
		expect("admitted 0s", r.start(user("ann"))) // the turn was given back
	})
}

func TestSlowKeyDoesNotFillThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, rate: 1/min, wait: 1h, per: user}, {resource: A, concurrency: 2, wait: 1h}]")
		r.admits("A", 1, 1, user("slow"))
		expect("waiting, waiting, waiting", r.startMany(3, user("slow"))...)
		expect("admitted 0s, admitted 0s", r.start(user("ann")), r.start(user("bob")))
	})
}
