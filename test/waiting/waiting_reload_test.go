package spillway_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
)

func TestRateWaitersFollowAReload(t *testing.T) {
	const kept = "admitted 10s, admitted 20s, admitted 30s"
	// Three calls are waiting when, after a second, the rule becomes this.
	for next, want := range map[string]string{
		"resource: A, rate: 1/10s, wait: 1m, name: renamed": kept,
		"resource: A*, rate: 1/10s, wait: 1m":               kept,
		"resource: [A, B], rate: 1/10s, wait: 1m":           kept,
		"resource: A, rate: 2/10s, wait: 1m":                "admitted 1s, admitted 10s, admitted 11s",
		"resource: A, rate: 0.4/10s, wait: 1m":              "admitted 25s, admitted 50s, rate 1m0s",
		"resource: A, rate: 0/10s, wait: 1m":                "rate 1s, rate 1s, rate 1s",
		"resource: B, rate: 1/10s, wait: 1m":                "admitted 1s, admitted 1s, admitted 1s",
		"resource: A, rate: 1/10s, wait: 1m, dry_run: true": "admitted 1s, admitted 1s, admitted 1s",
		"resource: A, rate: 1/10s, wait: 1m, when: {a: b}":  "admitted 1s, admitted 1s, admitted 1s",
		"resource: A, rate: 3/10s, wait: 1m, burst: 3":      "admitted 1s, admitted 1s, admitted 1s",
		"resource: A, rate: 1/10s, wait: 1m, reserve: 100%": "rate 1s, rate 1s, rate 1s",
	} {
		plainAndKeyed(t, next, func(t *testing.T, more string) {
			r := newRig(t, flowRule("rate: 1/10s, wait: 1m"+more))
			callers := r.startMany(4)[1:]
			advance(time.Second)
			r.load("flow: [{" + next + more + "}]")
			advance(time.Hour)
			expect(want, callers...)
		})
	}
}

func TestRaisedRateReleasesWaitersOfEachAlgorithm(t *testing.T) {
	for algorithm, want := range map[string]string{
		"fixed-window": "admitted 500ms, admitted 1s, admitted 1s",
		"token-bucket": "admitted 750ms, admitted 1.25s, admitted 1.75s",
		"leaky-bucket": "admitted 750ms, admitted 1.25s, admitted 1.75s",
	} {
		plainAndKeyed(t, algorithm, func(t *testing.T, more string) {
			rule := "wait: 1m, algorithm: " + algorithm + more
			if algorithm == "token-bucket" {
				rule += ", burst: 1"
			}
			r := newRig(t, flowRule("qps: 1, "+rule))
			callers := r.startMany(4)[1:]
			advance(500 * time.Millisecond)
			r.load(flowRule("qps: 2, " + rule))
			advance(time.Minute)
			expect(want, callers...)
		})
	}
}

func TestConcurrencyWaitersFollowAReload(t *testing.T) {
	// Two calls are in flight and two waiting. After the reload, one of the first exits.
	for next, want := range map[string][2]string{
		"resource: A, concurrency: 3":  {"admitted 0s, waiting", "admitted 0s, admitted 0s"},
		"resource: A*, concurrency: 2": {"waiting, waiting", "admitted 0s, waiting"},
		"resource: A, concurrency: 1":  {"waiting, waiting", "waiting, waiting"},
		"resource: A, concurrency: 0":  {"concurrency 0s, concurrency 0s", "concurrency 0s, concurrency 0s"},
		"resource: B, concurrency: 2":  {"admitted 0s, admitted 0s", "admitted 0s, admitted 0s"},
	} {
		plainAndKeyed(t, next, func(t *testing.T, more string) {
			r := newRig(t, flowRule("concurrency: 2, wait: 1m"+more))
			held, waiters := r.hold("A", 2, 2), r.startMany(2)
			r.load("flow: [{wait: 1m, " + next + more + "}]")
			expect(want[0], waiters...)
			held[0].Exit()
			expect(want[1], waiters...)
		})
	}
}

func TestWaiterCountsAsTheRuleThatAdmitsItSays(t *testing.T) {
	permits := map[string]float64{"weight": 3, "calls": 1}
	for from, to := range map[string]string{"weight": "calls", "calls": "weight"} {
		plainAndKeyed(t, from+" to "+to, func(t *testing.T, more string) {
			rule := "name: r, concurrency: 3, wait: 1m" + more + ", counts: "
			r := newRig(t, flowRule(rule+from))
			held, waiter := r.hold("A", 3, 3), r.start(entry.Weight(3))
			r.load(flowRule(rule + to))
			expect("waiting", waiter)
			exitAll(held)
			expect("admitted 0s", waiter)
			equal(t, "Used", r.usage("r", "A").Used, permits[to])
			waiter.Exit()
			r.hold("A", 3, 4)
		})
	}
}

func TestWaiterMeetsRulesThatWereAddedMeanwhile(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, flowRule("wait: 1m, "+rule))
		callers := []*caller{r.start(), r.start(), r.start(attrs("role=guest")...)}
		r.load(flowRule("wait: 1m, "+rule) + "\naccess: [{resource: A, deny: {role: guest}}]")
		advance(time.Minute)
		expect("admitted 0s, admitted 1s, access 2s", callers...)
	})
}

func TestLimitsHoldWhileWaitersComeAndGo(t *testing.T) {
	const perSecond, inFlight = 20, 4
	// Every version says the same, in a way that files the rules differently.
	var versions []string
	for _, resource := range []string{"A", "A*", "[A, B]"} {
		versions = append(versions, fmt.Sprintf(`
flow:
  - {resource: %[1]s, name: rate, qps: %[2]d, wait: 700ms, reserve: 10%%}
  - {resource: %[1]s, name: pool, concurrency: %[3]d, wait: 500ms, queue: 8}
  - {resource: %[1]s, name: pace, qps: 9, algorithm: leaky-bucket, wait: 1s, per: user}
  - {resource: %[1]s, name: own, concurrency: 2, wait: 1s, per: user}`, resource, perSecond, inFlight))
	}
	for seed := range uint64(4) {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newRig(t, versions[0]), rand.New(rand.NewPCG(seed, 0))
			upTo := func(n int) time.Duration { return time.Duration(random.IntN(n)) * 10 * time.Millisecond }
			var (
				mu         sync.Mutex
				starts     []time.Time
				held, most int
				wg         sync.WaitGroup
			)
			add := func(n int) {
				mu.Lock()
				defer mu.Unlock()
				if held += n; n > 0 {
					starts, most = append(starts, time.Now()), max(most, held)
				}
			}
			for i := range 600 {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(upTo(150), cancel)
				work, key, level := upTo(30), user(random.IntN(4)), entry.Priority(entry.Low+entry.Level(random.IntN(3)))
				wg.Go(func() {
					if e, err := r.Entry(ctx, "A", key, level); err == nil {
						add(+1)
						time.Sleep(work)
						add(-1)
						e.Exit()
					}
				})
				if i%50 == 0 {
					r.load(versions[random.IntN(len(versions))])
				}
				time.Sleep(upTo(5))
			}
			wg.Wait()

			equal(t, "most in flight", most, inFlight)
			between(t, "passed", len(starts), 150, 600) // of some 240 that twelve seconds have room for
			slices.SortFunc(starts, time.Time.Compare)
			for i := perSecond; i < len(starts); i++ {
				between(t, "span of one call more than the limit", starts[i].Sub(starts[i-perSecond]), time.Second, time.Hour)
			}
			equal(t, "left in the pool", r.usage("pool", "A").Used, 0)
			for key := range 4 {
				equal(t, "left with a key", r.usage("own", "A", user(key)).Used, 0)
			}
			for _, rule := range r.Rules() {
				equal(t, "left waiting for "+rule.Name, rule.Waiting, 0)
			}
		})
	}
}
