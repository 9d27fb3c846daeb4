package spillsentinel_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/system"

	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

const seeds = 3

// A contest is rules, and traffic that they hold back.
type contest struct {
	name    string
	rules   spillsentinel.Rules
	traffic traffic
}

func (c contest) run(t *testing.T, judge func(t *testing.T, arrivals []arrival, bySentinel, byGuard []verdict)) {
	t.Helper()
	t.Run(c.name, func(t *testing.T) {
		for seed := range uint64(seeds) {
			bubble(t, func(t *testing.T) {
				arrivals := c.traffic.arrivals(seed)
				bySentinel, byGuard := replay(t, c.rules, arrivals)
				judge(t, arrivals, bySentinel, byGuard)
			})
		}
	})
}

// Where the cause of a known difference is kept out of the traffic, every call must meet
// the same fate at the same time. Mostly the cause is Sentinel's coarse buckets, which
// traffic on their grid does not feel.
func TestDecidesAsSentinel(t *testing.T) {
	const bucket = 500 * ms
	for _, c := range []contest{
		{"reject", flows(flow.Rule{Threshold: 10}), traffic{perSecond: 14, grid: bucket}},
		{"reject a fraction", flows(flow.Rule{Threshold: 7.5}), traffic{perSecond: 10, grid: bucket}},
		{"reject batches", flows(flow.Rule{Threshold: 20}), traffic{perSecond: 14, grid: bucket, vary: batches}},
		{"reject in 500 ms", flows(flow.Rule{Threshold: 5, StatIntervalInMs: 500}), traffic{perSecond: 14, grid: bucket}},
		{"reject in 5 s", flows(flow.Rule{Threshold: 50, StatIntervalInMs: 5000}), traffic{perSecond: 14, grid: bucket}},
		{"reject in 1.5 s", flows(flow.Rule{Threshold: 15, StatIntervalInMs: 1500}), traffic{perSecond: 14, grid: bucket}},
		{"reject in fixed 300 ms", flows(flow.Rule{Threshold: 3, StatIntervalInMs: 300}), traffic{perSecond: 14}},
		{"reject in fixed 12 s", flows(flow.Rule{Threshold: 100, StatIntervalInMs: 12000}), traffic{perSecond: 14}},
		{"two rules", flows(flow.Rule{Threshold: 10}, flow.Rule{Threshold: 30, StatIntervalInMs: 5000}), traffic{perSecond: 14, grid: bucket}},
		{"queue", flows(flow.Rule{Threshold: 10, ControlBehavior: flow.Throttling, MaxQueueingTimeMs: 500}), traffic{perSecond: 14}},
		{"queue without waiting", flows(flow.Rule{Threshold: 10, ControlBehavior: flow.Throttling}), traffic{perSecond: 14}},
		{"queue in 2 s", flows(flow.Rule{Threshold: 12.5, StatIntervalInMs: 2000, ControlBehavior: flow.Throttling, MaxQueueingTimeMs: 800}), traffic{perSecond: 10}},
		{"relate", flows(related(flow.Rule{Threshold: 10})), traffic{perSecond: 20, grid: bucket, vary: halfToB}},
		{"relate in 1.5 s", flows(related(flow.Rule{Threshold: 10, StatIntervalInMs: 1500})), traffic{perSecond: 20, grid: bucket, vary: halfToB}},
		{"relate and queue", flows(related(flow.Rule{Threshold: 5, ControlBehavior: flow.Throttling, MaxQueueingTimeMs: 300})), traffic{perSecond: 20, vary: halfToB}},
		{"isolation", isolated(4), traffic{perSecond: 25, vary: lasting}},

		{"error count", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorCount, Threshold: 5, MinRequestAmount: 12}), traffic{perSecond: 20, grid: time.Second, vary: failing}},
		{"error ratio", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorRatio, Threshold: 0.4, MinRequestAmount: 5}), traffic{perSecond: 20, grid: time.Second, vary: failing}},
		{"error ratio in a long window", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorRatio, Threshold: 0.3, MinRequestAmount: 10, StatIntervalMs: 60_000}), traffic{perSecond: 20, vary: failing}},
		{"slow ratio", breaker(circuitbreaker.Rule{MaxAllowedRtMs: 3, Threshold: 0.4, MinRequestAmount: 5, StatIntervalMs: 60_000}), traffic{perSecond: 10, grid: 10 * ms, vary: slowish}},

		{"hot-spot rate", hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 4, DurationInSec: 1}), traffic{perSecond: 20, grid: 1001 * ms, vary: users}},
		{"hot-spot rate from the end", hot(hotspot.Rule{MetricType: hotspot.QPS, ParamIndex: -1, Threshold: 8, DurationInSec: 2}), traffic{perSecond: 20, grid: 2001 * ms, vary: users}},
		{"hot-spot exceptions", hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 4, DurationInSec: 1, SpecificItems: exceptions}), traffic{perSecond: 20, grid: 1001 * ms, vary: users}},
		{"hot-spot attachment", hot(hotspot.Rule{MetricType: hotspot.QPS, ParamKey: "tenant", Threshold: 2, DurationInSec: 1}), traffic{perSecond: 20, grid: 1001 * ms, vary: all(users, tenants)}},
		{"hot-spot burst", hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 2, BurstCount: 3, DurationInSec: 1}), traffic{perSecond: 20, grid: 2 * time.Second, vary: users}},
		{"hot-spot queue", hot(hotspot.Rule{MetricType: hotspot.QPS, ControlBehavior: hotspot.Throttling, Threshold: 4, DurationInSec: 1, MaxQueueingTimeMs: 500, SpecificItems: exceptions}), traffic{perSecond: 25, vary: users}},
		{"hot-spot concurrency", hot(hotspot.Rule{Threshold: 2, SpecificItems: map[any]int64{"ann": 1}}), traffic{perSecond: 30, vary: all(users, lasting, batches)}},

		{"system rate", systemRule(system.InboundQPS, 9.5), traffic{perSecond: 25, grid: bucket, vary: all(halfToB, mostlyInbound)}},
		{"system concurrency", systemRule(system.Concurrency, 3), traffic{perSecond: 25, vary: all(halfToB, mostlyInbound, lasting, batches)}},
	} {
		c.run(t, func(t *testing.T, arrivals []arrival, bySentinel, byGuard []verdict) {
			for i, a := range arrivals {
				if bySentinel[i] != byGuard[i] {
					t.Fatalf("call %d at %v: Sentinel %+v, the Guard %+v", i, a.at, bySentinel[i], byGuard[i])
				}
			}
			if n := passed(bySentinel); n < len(arrivals)/10 || n > len(arrivals)*19/20 {
				t.Errorf("%d of %d calls passed, which says little", n, len(arrivals))
			}
		})
	}
}

// Each of these meets one row of the manual's table of differences. It must show, and
// change the number of calls that pass by no more than is stated.
func TestDiffersFromSentinelAsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/migrating.md")
	check.Must(t, err)
	quotaAndBreaker := breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorCount, Threshold: 3, StatIntervalMs: 60_000})
	quotaAndBreaker.Hotspot = hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 200, DurationInSec: 60}).Hotspot

	for _, c := range []struct {
		row string
		contest
		least, most float64 // the calls that the Guard passes, for each that Sentinel does
	}{
		{"Window edge", contest{"reject", flows(flow.Rule{Threshold: 10}), traffic{perSecond: 14}}, 0.85, 0.96},
		{"Window edge", contest{"reject in 5 s", flows(flow.Rule{Threshold: 50, StatIntervalInMs: 5000}), traffic{perSecond: 14}}, 0.97, 1},
		{"Window edge", contest{"bursts", flows(flow.Rule{Threshold: 10}), traffic{perSecond: 100, vary: astride}}, 0.5, 0.5},
		{"Window edge", contest{"relate", flows(related(flow.Rule{Threshold: 10})), traffic{perSecond: 20, vary: halfToB}}, 0.75, 0.9},
		{"Window edge", contest{"system rate", systemRule(system.InboundQPS, 10), traffic{perSecond: 20, vary: mostlyInbound}}, 0.9, 1},
		{"Warm-up", contest{"warm-up", flows(warming(flow.Rule{Threshold: 30})), traffic{perSecond: 50, length: 10 * time.Second}}, 1.2, 1.3},
		{"Warm-up", contest{"warm-up from a fifth", flows(warming(flow.Rule{Threshold: 30, WarmUpColdFactor: 5})), traffic{perSecond: 50, length: 10 * time.Second}}, 1.35, 1.5},
		{"Warm-up", contest{"warm-up and queue", flows(warming(flow.Rule{Threshold: 30, ControlBehavior: flow.Throttling, MaxQueueingTimeMs: 300})), traffic{perSecond: 50, length: 10 * time.Second}}, 1.05, 1.15},
		{"Batches in a queue", contest{"queue of batches", flows(flow.Rule{Threshold: 20, ControlBehavior: flow.Throttling, MaxQueueingTimeMs: 500}), traffic{perSecond: 14, vary: batches}}, 0.9, 1},
		{"Batches in flight", contest{"isolation of batches", isolated(6), traffic{perSecond: 25, vary: all(lasting, batches)}}, 0.6, 0.75},
		{"Batches at a related or system limit", contest{"relate batches", flows(related(flow.Rule{Threshold: 20})), traffic{perSecond: 20, grid: 500 * ms, vary: all(halfToB, batches)}}, 1, 1.05},
		{"Batches at a related or system limit", contest{"system rate of batches", systemRule(system.InboundQPS, 20), traffic{perSecond: 20, grid: 500 * ms, vary: all(mostlyInbound, batches)}}, 0.95, 1.05},
		{"Breaker window", contest{"error count", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorCount, Threshold: 7}), traffic{perSecond: 20, vary: failing}}, 0.65, 1.1},
		{"Breaker window", contest{"error ratio", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorRatio, Threshold: 0.5, MinRequestAmount: 10}), traffic{perSecond: 20, vary: outages}}, 0.9, 1.1},
		{"Breaker window", contest{"error ratio in ten buckets", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorRatio, Threshold: 0.5, MinRequestAmount: 10, StatSlidingWindowBucketCount: 10}), traffic{perSecond: 20, vary: outages}}, 0.95, 1.1},
		{"Probes", contest{"three probes", breaker(circuitbreaker.Rule{Strategy: circuitbreaker.ErrorCount, Threshold: 5, StatIntervalMs: 60_000, ProbeNum: 3}), traffic{perSecond: 20, vary: all(outages, lasting)}}, 0.85, 1},
		{"Probes", contest{"late calls", breaker(circuitbreaker.Rule{MaxAllowedRtMs: 100, Threshold: 0.5, MinRequestAmount: 5, StatIntervalMs: 60_000, RetryTimeoutMs: 100}), traffic{perSecond: 20, vary: lasting}}, 0.7, 1.2},
		{"Hot-spot refill", contest{"hot-spot rate", hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 4, DurationInSec: 1}), traffic{perSecond: 25, vary: users}}, 0.9, 1},
		{"Hot-spot refill", contest{"hot-spot burst", hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 3, BurstCount: 3, DurationInSec: 1}), traffic{perSecond: 25, vary: users}}, 1.05, 1.1},
		{"Hot-spot spacing", contest{"hot-spot queue", hot(hotspot.Rule{MetricType: hotspot.QPS, ControlBehavior: hotspot.Throttling, Threshold: 600, DurationInSec: 1}), traffic{perSecond: 3000, length: 200 * ms, vary: oneUser}}, 0.5, 0.55},
		{"Hot-spot values", contest{"more values than Sentinel keeps", hot(hotspot.Rule{MetricType: hotspot.QPS, Threshold: 2, DurationInSec: 1, ParamsMaxCapacity: 2}), traffic{perSecond: 20, grid: 1001 * ms, vary: users}}, 0.7, 0.8},
		{"Blocked calls", contest{"hot-spot and breaker", quotaAndBreaker, traffic{perSecond: 20, vary: all(oneUser, outages)}}, 1.1, 1.5},
		{"Overload", contest{"system latency", systemRule(system.AvgRT, 100), traffic{perSecond: 30, vary: all(inbound, slowSpell)}}, 0.7, 1.05},
	} {
		if !strings.Contains(string(manual), "\n| "+c.row+" |") {
			t.Errorf("the manual has no row %q", c.row)
		}
		c.run(t, func(t *testing.T, _ []arrival, bySentinel, byGuard []verdict) {
			if slices.Equal(bySentinel, byGuard) {
				t.Errorf("%q makes no difference", c.row)
			}
			if ratio := float64(passed(byGuard)) / float64(passed(bySentinel)); ratio < c.least || ratio > c.most {
				t.Errorf("the Guard passed %d and Sentinel %d of %d: %.2f is not within %v to %v", passed(byGuard), passed(bySentinel), len(byGuard), ratio, c.least, c.most)
			}
		})
	}
}

func passed(verdicts []verdict) (n int) {
	for _, v := range verdicts {
		if v.passed {
			n++
		}
	}
	return n
}
