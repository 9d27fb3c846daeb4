package spillsentinel_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/flow"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillsentinel"
)

func TestShadowCountsDisagreementsBothWays(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := newGuard(t, "flow: [{name: tight, resource: A, qps: 2}, {resource: B, qps: 9}, {resource: C, qps: 5}]")
		in := install(t, guard, spillsentinel.WithShadow())
		load(t, flow.LoadRules, &flow.Rule{Resource: "A", Threshold: 5}, &flow.Rule{Resource: "B", Threshold: 5}, &flow.Rule{Resource: "C", Threshold: 5})
		for _, resource := range []string{"A", "B", "C"} {
			admits(t, resource, 5, 20)
			equal(t, "in flight", guard.Stats(resource).InFlight, 0)
		}
		equal(t, "comparison", in.Comparison(), spillsentinel.Comparison{
			Neither: 2 + 5 + 5, Both: 15 + 11 + 15, GuardOnly: 3, SentinelOnly: 4,
			Disagreements: []spillsentinel.Disagreement{
				{Resource: "B", SentinelOnly: 4, SentinelBlock: base.BlockTypeFlow},
				{Resource: "A", GuardOnly: 3, GuardRule: "tight"},
			},
		})
	})
}

func TestShadowCountsWaitsWithoutWaiting(t *testing.T) {
	for limit, wouldPass := range map[string]int64{
		"qps: 10, algorithm: leaky-bucket, wait: 500ms":             6,
		"qps: 10, algorithm: leaky-bucket, wait: 500ms, per: arg.0": 6,
		"qps: 10, burst: 2, wait: 500ms":                            7,
		"qps: 4, wait: 1s":                                          8,
		"qps: 4, algorithm: fixed-window, wait: 2s":                 12,
		"concurrency: 3, wait: 1s":                                  3,
	} {
		bubble(t, func(t *testing.T) {
			guard := newGuard(t, "flow: [{resource: A, "+limit+"}]")
			in, start := install(t, guard, spillsentinel.WithShadow()), time.Now()
			var held []*base.SentinelEntry
			for range 20 {
				e, block := api.Entry("A")
				if block != nil {
					t.Fatal(block)
				}
				held = append(held, e)
			}
			for _, e := range held {
				e.Exit()
			}
			equal(t, limit+": delay", time.Since(start), 0)
			equal(t, limit+": calls that would pass", in.Comparison().Neither, wouldPass)
			equal(t, limit+": calls that would not", in.Comparison().GuardOnly, 20-wouldPass)
		})
	}
}

func TestMigratedCallQueuesBehindShadowedOnes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := newGuard(t, "flow: [{resource: A, qps: 10, algorithm: leaky-bucket, wait: 1s}]")
		install(t, guard, spillsentinel.WithShadow())
		admits(t, "A", 3, 3)
		e, err := guard.Entry(t.Context(), "A")
		must(t, err)
		e.Exit()
		equal(t, "wait", e.Waited(), 300*time.Millisecond)
	})
}

func TestShadowFeedsBreakersOnlyTheCallsThatRan(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := newGuard(t, "degrade: [{resource: A, error_ratio: 100%, min_calls: 3}]")
		in := install(t, guard, spillsentinel.WithShadow())
		load(t, flow.LoadRules, &flow.Rule{Resource: "A", Threshold: 1})
		for range 4 {
			call("A", errBoom)
			admits(t, "A", 0, 5)
			time.Sleep(time.Second)
		}
		equal(t, "calls that ran past the open breaker", in.Comparison().GuardOnly, 1)
	})
}

func TestDisagreementsAreBounded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		in := install(t, newGuard(t, `flow: [{name: none, resource: "*", qps: 0}]`), spillsentinel.WithShadow())
		for i := range 1100 {
			call(strconv.Itoa(i), nil)
		}
		c := in.Comparison()
		equal(t, "total", c.GuardOnly, 1100)
		equal(t, "rows", len(c.Disagreements), 1001)
		equal(t, "first row", c.Disagreements[0], spillsentinel.Disagreement{Resource: spillway.OtherResources, GuardOnly: 100, GuardRule: "none"})
	})
}
