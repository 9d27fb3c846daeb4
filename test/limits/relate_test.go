package spillway_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
)

func TestRelateBlocksWhileTheOtherIsAtTheLimit(t *testing.T) {
	for name, rule := range hundredAtOnce {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, flowRule("relate: B, "+rule))
			r.admits("A", 200, 200) // its own calls do not count
			r.admits("B", 99, 99)
			r.admits("A", 2, 2, entry.Weight(50))
			r.admits("B", 1, 1)
			equal(t, "reason", r.blocks("A").Reason, entry.ReasonRate)

			r.admits("B", 1000, 1000) // and the other is never held back
			time.Sleep(r.blocks("A").RetryAfter - time.Millisecond)
			r.blocks("A")
			between(t, "RetryAfter", r.blocks("A").RetryAfter, 1, time.Millisecond)
			time.Sleep(time.Second)
			r.admits("A", 1, 1)
		})
	}
}

func TestRelateToCallsInFlight(t *testing.T) {
	r := newRig(t, "flow: [{resource: [A, reports*], concurrency: 2, relate: B}]")
	r.hold("A", 5, 5)
	held := r.hold("B", 3, 3)
	for _, e := range held[:2] {
		equal(t, "reason", r.blocks("A").Reason, entry.ReasonConcurrency)
		r.blocks("reports/1")
		e.Exit()
	}
	r.admits("A", 1, 1)
	r.admits("reports/1", 1, 1)
}

func TestRelateCountsOnlyAdmittedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, qps: 3, relate: B}, {resource: B, qps: 2}]")
		r.admits("B", 2, 50)
		r.admits("A", 1, 1)
	})
}

func TestRelateFollowsReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("rate: 5/h, relate: B"))
		r.admits("B", 3, 3)
		r.load(flowRule("rate: 3/h, relate: B, unless: {user: root}"))
		r.blocks("A")
		r.admits("A", 1, 1, user("root"))

		r.load(flowRule("rate: 3/h, relate: C"))
		r.admits("B", 3, 3)
		r.admits("A", 1, 1)
		r.admits("C", 3, 3)
		r.blocks("A")
	})
}
