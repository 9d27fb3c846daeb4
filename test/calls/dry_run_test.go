package calls

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestDryRunCountsWhatItWouldBlock(t *testing.T) {
	const dry = "name: dry, dry_run: true, "
	for document, want := range map[string]int64{
		rig.FlowRule(dry + "qps: 0"):                                    10,
		rig.FlowRule(dry + "qps: 3"):                                    7,
		rig.FlowRule(dry + "qps: 3, per: user"):                         7,
		rig.FlowRule(dry + "concurrency: 3"):                            7,
		rig.FlowRule(dry + "qps: 3, wait: 1s"):                          4,
		rig.FlowRule(dry + "qps: 3, wait: 2s"):                          1,
		rig.FlowRule(dry + "qps: 3, wait: 1s, algorithm: fixed-window"): 4,
		rig.FlowRule(dry + "qps: 3, wait: 1s, algorithm: token-bucket"): 4,
		rig.FlowRule(dry + "qps: 3, wait: 1s, algorithm: leaky-bucket"): 6,
		rig.DegradeRule(dry + "switched_off: true"):                     10,
		"access: [{resource: A, " + dry + "allow: {user: someone}}]":    10,
	} {
		rig.Bubble(t, document, func(t *testing.T) {
			var heard int64
			r := rig.New(t, document, spillway.OnBlock(func(_ context.Context, block *entry.BlockError) {
				heard++
				check.Equal(t, "DryRun", block.DryRun, true)
				check.Equal(t, "Rule", block.Rule, "dry")
			}))
			start := time.Now()
			_, limited := r.Hold("A", 10, 10, rig.User("ann"))[0].Quota()
			check.Equal(t, "has a quota", limited, false)
			check.Equal(t, "delay", time.Since(start), 0)
			check.Equal(t, "heard", heard, want)
			check.Equal(t, "WouldBlock", r.Rule("dry").WouldBlock, want)
			check.Equal(t, "Blocked", r.Rule("dry").Blocked+r.Stats("A").Blocked, 0)
		})
	}
}

func TestDryRunBreakerOpensAndClosesButBlocksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("name: dry, dry_run: true, error_count: 2"))
		check.Equal(t, "passed", r.Offer("A", 5, rig.ErrBoom), 5)
		time.Sleep(5 * time.Second)
		r.Admits("A", 5, 5)
		check.Equal(t, "WouldBlock", r.Rule("dry").WouldBlock, 3)
		check.Equal(t, "changes", len(r.EventsOf(spillway.BreakerChanged)), 3)
	})
}

func TestDryRunCountsAWaitingCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, `
flow:
  - {resource: A, qps: 1, wait: 1m}
  - {resource: A, name: dry, rate: 2/h, dry_run: true}`)
		callers := r.StartMany(4)
		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, admitted 1s, admitted 2s, admitted 3s", callers...)
		check.Equal(t, "WouldBlock", r.Rule("dry").WouldBlock, 2)
	})
}

func TestDryRunJudgesAWaitingCallOnArrivalToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, `
flow:
  - {resource: A, qps: 1, wait: 1m}
  - {resource: A, name: dry, qps: 1, dry_run: true}`)
		callers := r.StartMany(3)
		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, admitted 1s, admitted 2s", callers...)
		// Enforced, a rule with no wait would have blocked these on arrival.
		check.Equal(t, "WouldBlock", r.Rule("dry").WouldBlock, 2)
	})
}
