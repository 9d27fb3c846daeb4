package spillway_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestDryRunCountsWhatItWouldBlock(t *testing.T) {
	const dry = "name: dry, dry_run: true, "
	for document, want := range map[string]int64{
		flowRule(dry + "qps: 0"):                                     10,
		flowRule(dry + "qps: 3"):                                     7,
		flowRule(dry + "qps: 3, per: user"):                          7,
		flowRule(dry + "concurrency: 3"):                             7,
		flowRule(dry + "qps: 3, wait: 1s"):                           4,
		flowRule(dry + "qps: 3, wait: 2s"):                           1,
		flowRule(dry + "qps: 3, wait: 1s, algorithm: fixed-window"):  4,
		flowRule(dry + "qps: 3, wait: 1s, algorithm: token-bucket"):  4,
		flowRule(dry + "qps: 3, wait: 1s, algorithm: leaky-bucket"):  6,
		degradeRule(dry + "switched_off: true"):                      10,
		"access: [{resource: A, " + dry + "allow: {user: someone}}]": 10,
	} {
		bubble(t, document, func(t *testing.T) {
			var heard int64
			r := newRig(t, document, spillway.OnBlock(func(_ context.Context, block *entry.BlockError) {
				heard++
				equal(t, "DryRun", block.DryRun, true)
				equal(t, "Rule", block.Rule, "dry")
			}))
			start := time.Now()
			_, limited := r.hold("A", 10, 10, user("ann"))[0].Quota()
			equal(t, "has a quota", limited, false)
			equal(t, "delay", time.Since(start), 0)
			equal(t, "heard", heard, want)
			equal(t, "WouldBlock", r.rule("dry").WouldBlock, want)
			equal(t, "Blocked", r.rule("dry").Blocked+r.Stats("A").Blocked, 0)
		})
	}
}

func TestDryRunBreakerOpensAndClosesButBlocksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("name: dry, dry_run: true, error_count: 2"))
		equal(t, "passed", r.offer("A", 5, errBoom), 5)
		time.Sleep(5 * time.Second)
		r.admits("A", 5, 5)
		equal(t, "WouldBlock", r.rule("dry").WouldBlock, 3)
		equal(t, "changes", len(r.eventsOf(spillway.BreakerChanged)), 3)
	})
}

func TestDryRunCountsAWaitingCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow:
  - {resource: A, qps: 1, wait: 1m}
  - {resource: A, name: dry, rate: 2/h, dry_run: true}`)
		callers := r.startMany(4)
		advance(time.Minute)
		expect("admitted 0s, admitted 1s, admitted 2s, admitted 3s", callers...)
		equal(t, "WouldBlock", r.rule("dry").WouldBlock, 2)
	})
}

func TestDryRunJudgesAWaitingCallOnArrivalToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow:
  - {resource: A, qps: 1, wait: 1m}
  - {resource: A, name: dry, qps: 1, dry_run: true}`)
		callers := r.startMany(3)
		advance(time.Minute)
		expect("admitted 0s, admitted 1s, admitted 2s", callers...)
		// Enforced, a rule with no wait would have blocked these on arrival.
		equal(t, "WouldBlock", r.rule("dry").WouldBlock, 2)
	})
}
