package limits

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestRelateBlocksWhileTheOtherIsAtTheLimit(t *testing.T) {
	for name, rule := range hundredAtOnce {
		rig.Bubble(t, name, func(t *testing.T) {
			r := rig.New(t, rig.FlowRule("relate: B, "+rule))
			r.Admits("A", 200, 200) // its own calls do not count
			r.Admits("B", 99, 99)
			r.Admits("A", 2, 2, entry.Weight(50))
			r.Admits("B", 1, 1)
			check.Equal(t, "reason", r.Blocks("A").Reason, entry.ReasonRate)

			r.Admits("B", 1000, 1000) // and the other is never held back
			time.Sleep(r.Blocks("A").RetryAfter - time.Millisecond)
			r.Blocks("A")
			check.Between(t, "RetryAfter", r.Blocks("A").RetryAfter, 1, time.Millisecond)
			time.Sleep(time.Second)
			r.Admits("A", 1, 1)
		})
	}
}

func TestRelateToCallsInFlight(t *testing.T) {
	r := rig.New(t, "flow: [{resource: [A, reports*], concurrency: 2, relate: B}]")
	r.Hold("A", 5, 5)
	held := r.Hold("B", 3, 3)
	for _, e := range held[:2] {
		check.Equal(t, "reason", r.Blocks("A").Reason, entry.ReasonConcurrency)
		r.Blocks("reports/1")
		e.Exit()
	}
	r.Admits("A", 1, 1)
	r.Admits("reports/1", 1, 1)
}

func TestRelateCountsOnlyAdmittedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, qps: 3, relate: B}, {resource: B, qps: 2}]")
		r.Admits("B", 2, 50)
		r.Admits("A", 1, 1)
	})
}

func TestRelateFollowsReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("rate: 5/h, relate: B"))
		r.Admits("B", 3, 3)
		r.MustLoad(rig.FlowRule("rate: 3/h, relate: B, unless: {user: root}"))
		r.Blocks("A")
		r.Admits("A", 1, 1, rig.User("root"))

		r.MustLoad(rig.FlowRule("rate: 3/h, relate: C"))
		r.Admits("B", 3, 3)
		r.Admits("A", 1, 1)
		r.Admits("C", 3, 3)
		r.Blocks("A")
	})
}
