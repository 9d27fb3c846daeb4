package spillway_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
)

func TestSettleCorrectsTheWeight(t *testing.T) {
	for name, rule := range hundredAtOnce {
		for _, c := range []struct {
			settle []int
			left   int
		}{
			{[]int{0}, 100},
			{[]int{10}, 90},
			{[]int{40}, 60},
			{[]int{70}, 30},
			{[]int{500}, 0},
			{[]int{-1}, 60},
			{[]int{500, 10}, 90},
			{[]int{0, 70, 70}, 30},
		} {
			plainAndKeyed(t, fmt.Sprint(name, c.settle), func(t *testing.T, more string) {
				r := newRig(t, flowRule(rule+more))
				e := r.hold("A", 1, 1, entry.Weight(40))[0]
				for _, n := range c.settle {
					e.Settle(n)
				}
				e.Exit()
				e.Settle(1) // too late
				r.admits("A", c.left, 101)
			})
		}
	}
}

func TestDebtIsPaidOff(t *testing.T) {
	// A sliding window frees all permits one period after their use. The others pay
	// 100 a second for 350.
	for name, want := range map[string]time.Duration{
		"sliding-window": time.Second,
		"fixed-window":   3 * time.Second,
		"token-bucket":   2510 * time.Millisecond,
		"leaky-bucket":   2510 * time.Millisecond,
	} {
		plainAndKeyed(t, name, func(t *testing.T, more string) {
			r := newRig(t, flowRule(hundredAtOnce[name]+more))
			r.hold("A", 1, 1, entry.Weight(0))[0].Settle(350)
			equal(t, "RetryAfter", r.blocks("A").RetryAfter, want)
			time.Sleep(want - 1)
			r.blocks("A")
			time.Sleep(time.Nanosecond)
			r.admits("A", 1, 1)
		})
	}
}

func TestLateRefundIsNoExtraAllowance(t *testing.T) {
	for name, rule := range hundredAtOnce {
		plainAndKeyed(t, name, func(t *testing.T, more string) {
			r := newRig(t, flowRule(rule+more))
			e := r.hold("A", 1, 1, entry.Weight(50))[0]
			time.Sleep(2 * time.Minute)
			r.admits("A", 100, 100)
			e.Settle(0)
			r.blocks("A")
		})
	}
}

func TestSettleAfterAReload(t *testing.T) {
	for name, rule := range hundredAtOnce {
		plainAndKeyed(t, name, func(t *testing.T, more string) {
			r := newRig(t, flowRule(rule+more))
			held := r.hold("A", 2, 2, entry.Weight(40))
			r.load("flow: [{resource: A*, " + rule + more + "}]")
			held[0].Settle(0)
			held[1].Settle(70)
			r.admits("A", 30, 100)
		})
	}
}

func TestRefundGoesToAWaiter(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, flowRule("wait: 1m, "+rule))
		callers := r.startMany(3)
		callers[0].Settle(0)
		expect("admitted 0s, waiting", callers[1:]...)
		callers[1].Settle(0) // one that has waited can settle too
		expect("admitted 0s", callers[2])
	})
}

func TestRequestsAndTokensSideBySide(t *testing.T) {
	plainAndKeyed(t, "limits", func(t *testing.T, more string) {
		r := newRig(t, fmt.Sprintf(`
flow:
  - {resource: A, name: requests, rate: 3/min, counts: calls%[1]s}
  - {resource: A, name: tokens, rate: 1000/min%[1]s}
  - {resource: A, name: streams, concurrency: 5, counts: calls%[1]s}
  - {resource: A, name: memory, concurrency: 2000%[1]s}`, more))
		r.hold("A", 1, 1, entry.Weight(600))[0].Settle(0)
		r.hold("A", 1, 1, entry.Weight(0))[0].Settle(700)
		equal(t, "rule", r.blocks("A", entry.Weight(301)).Rule, "tokens")
		r.hold("A", 1, 1, entry.Weight(200))
		equal(t, "rule", r.blocks("A", entry.Weight(0)).Rule, "requests")
		for name, want := range map[string]float64{"requests": 3, "tokens": 900, "streams": 3, "memory": 800} {
			equal(t, "used of "+name, r.usage(name, "A").Used, want)
		}
	})
}

func TestQuotaIsThatOfTheTightestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow:
  - {resource: A, qps: 3}
  - {resource: A, rate: 4/min, per: user}
  - {resource: A, qps: 1, dry_run: true}
  - {resource: A, qps: 1, relate: C}
  - {resource: A, qps: 1, when: {plan: free}}
  - {resource: [A, B], concurrency: 1}`)
		for _, want := range []entry.Quota{
			{Limit: 3, Remaining: 2, Reset: time.Second},
			{Limit: 4, Remaining: 2, Reset: time.Minute}, // of two with as many left, the slower
			{Limit: 4, Remaining: 1, Reset: time.Minute},
		} {
			e := r.hold("A", 1, 1, user("ann"))[0]
			got, _ := e.Quota()
			equal(t, "Quota", got, want)
			e.Exit()
			_, ok := e.Quota()
			equal(t, "has a quota after Exit", ok, false)
			time.Sleep(time.Second)
		}
		_, ok := r.hold("B", 1, 1)[0].Quota()
		equal(t, "has a quota with no rate rule", ok, false)
	})
}

func TestUntimedCallKeepsOnlyItsOutcome(t *testing.T) {
	plainAndKeyed(t, "breaker", func(t *testing.T, more string) {
		r := newRig(t, degradeRule("name: b, slow_ratio: 1%, slow_after: 1s, error_count: 1, min_calls: 1"+more))
		for _, c := range []struct {
			result error
			want   degrade.State
		}{{nil, degrade.Closed}, {errBoom, degrade.Open}} {
			e := r.hold("A", 1, 1)[0]
			e.Untimed()
			time.Sleep(time.Minute)
			e.Fail(c.result)
			e.Exit()
			equal(t, "State", r.usage("b", "A").State, c.want)
			equal(t, "P99", r.Stats("A").P99, 0)
		}
	})
}

func TestGreatestDebtIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, per: user, rate: 10/h}]")
		for _, e := range r.hold("A", 2, 2, user("ann")) {
			advance(time.Second)
			e.Settle(math.MaxInt)
		}
		advance(2 * time.Minute) // idle states are dropped
		r.admits("A", 0, 1, user("ann"))
	})
}

func TestImpossibleWeightIsPermanentBesideARuleThatCountsCalls(t *testing.T) {
	r := newRig(t, "flow: [{resource: A, rate: 1/h, counts: calls}, {resource: A, rate: 100/h}]")
	r.admits("A", 1, 1)
	equal(t, "Permanent", r.blocks("A", entry.Weight(500)).Permanent, true)
}
