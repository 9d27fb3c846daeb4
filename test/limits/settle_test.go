package limits

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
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
			rig.PlainAndKeyed(t, fmt.Sprint(name, c.settle), func(t *testing.T, more string) {
				r := rig.New(t, rig.FlowRule(rule+more))
				e := r.Hold("A", 1, 1, entry.Weight(40))[0]
				for _, n := range c.settle {
					e.Settle(n)
				}
				e.Exit()
				e.Settle(1) // too late
				r.Admits("A", c.left, 101)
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
		rig.PlainAndKeyed(t, name, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule(hundredAtOnce[name]+more))
			r.Hold("A", 1, 1, entry.Weight(0))[0].Settle(350)
			check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, want)
			time.Sleep(want - 1)
			r.Blocks("A")
			time.Sleep(time.Nanosecond)
			r.Admits("A", 1, 1)
		})
	}
}

func TestLateRefundIsNoExtraAllowance(t *testing.T) {
	for name, rule := range hundredAtOnce {
		rig.PlainAndKeyed(t, name, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule(rule+more))
			e := r.Hold("A", 1, 1, entry.Weight(50))[0]
			time.Sleep(2 * time.Minute)
			r.Admits("A", 100, 100)
			e.Settle(0)
			r.Blocks("A")
		})
	}
}

func TestSettleAfterAReload(t *testing.T) {
	for name, rule := range hundredAtOnce {
		rig.PlainAndKeyed(t, name, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule(rule+more))
			held := r.Hold("A", 2, 2, entry.Weight(40))
			r.MustLoad("flow: [{resource: A*, " + rule + more + "}]")
			held[0].Settle(0)
			held[1].Settle(70)
			r.Admits("A", 30, 100)
		})
	}
}

func TestRefundGoesToAWaiter(t *testing.T) {
	rig.EachRate(t, func(t *testing.T, rule string) {
		r := rig.New(t, rig.FlowRule("wait: 1m, "+rule))
		callers := r.StartMany(3)
		callers[0].Settle(0)
		rig.Expect("admitted 0s, waiting", callers[1:]...)
		callers[1].Settle(0) // one that has waited can settle too
		rig.Expect("admitted 0s", callers[2])
	})
}

func TestRequestsAndTokensSideBySide(t *testing.T) {
	rig.PlainAndKeyed(t, "limits", func(t *testing.T, more string) {
		r := rig.New(t, fmt.Sprintf(`
flow:
  - {resource: A, name: requests, rate: 3/min, counts: calls%[1]s}
  - {resource: A, name: tokens, rate: 1000/min%[1]s}
  - {resource: A, name: streams, concurrency: 5, counts: calls%[1]s}
  - {resource: A, name: memory, concurrency: 2000%[1]s}`, more))
		r.Hold("A", 1, 1, entry.Weight(600))[0].Settle(0)
		r.Hold("A", 1, 1, entry.Weight(0))[0].Settle(700)
		check.Equal(t, "rule", r.Blocks("A", entry.Weight(301)).Rule, "tokens")
		r.Hold("A", 1, 1, entry.Weight(200))
		check.Equal(t, "rule", r.Blocks("A", entry.Weight(0)).Rule, "requests")
		for name, want := range map[string]float64{"requests": 3, "tokens": 900, "streams": 3, "memory": 800} {
			check.Equal(t, "used of "+name, r.MustUsage(name, "A").Used, want)
		}
	})
}

func TestQuotaIsThatOfTheTightestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, `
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
			e := r.Hold("A", 1, 1, rig.User("ann"))[0]
			got, _ := e.Quota()
			check.Equal(t, "Quota", got, want)
			e.Exit()
			_, ok := e.Quota()
			check.Equal(t, "has a quota after Exit", ok, false)
			time.Sleep(time.Second)
		}
		_, ok := r.Hold("B", 1, 1)[0].Quota()
		check.Equal(t, "has a quota with no rate rule", ok, false)
	})
}

func TestUntimedCallKeepsOnlyItsOutcome(t *testing.T) {
	rig.PlainAndKeyed(t, "breaker", func(t *testing.T, more string) {
		r := rig.New(t, rig.DegradeRule("name: b, slow_ratio: 1%, slow_after: 1s, error_count: 1, min_calls: 1"+more))
		for _, c := range []struct {
			result error
			want   degrade.State
		}{{nil, degrade.Closed}, {rig.ErrBoom, degrade.Open}} {
			e := r.Hold("A", 1, 1)[0]
			e.Untimed()
			time.Sleep(time.Minute)
			e.Fail(c.result)
			e.Exit()
			check.Equal(t, "State", r.MustUsage("b", "A").State, c.want)
			check.Equal(t, "P99", r.Stats("A").P99, 0)
		}
	})
}

func TestGreatestDebtIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, per: user, rate: 10/h}]")
		for _, e := range r.Hold("A", 2, 2, rig.User("ann")) {
			rig.Advance(time.Second)
			e.Settle(math.MaxInt)
		}
		rig.Advance(2 * time.Minute) // idle states are dropped
		r.Admits("A", 0, 1, rig.User("ann"))
	})
}

func TestImpossibleWeightIsPermanentBesideARuleThatCountsCalls(t *testing.T) {
	r := rig.New(t, "flow: [{resource: A, rate: 1/h, counts: calls}, {resource: A, rate: 100/h}]")
	r.Admits("A", 1, 1)
	check.Equal(t, "Permanent", r.Blocks("A", entry.Weight(500)).Permanent, true)
}
