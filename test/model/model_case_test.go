package spillway_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
)

// These are the shortest forms of faults that random histories have shown.

var modelAnn, modelBob, modelHigh = entry.Attr("user", "ann"), entry.Attr("user", "bob"), entry.Priority(entry.High)

// modelQueue makes a call to A that has to wait. Its Entry is sent if it is admitted.
func modelQueue(r *rig, opts ...entry.Option) <-chan entry.Entry {
	r.t.Helper()
	started := make(chan entry.Entry, 1)
	go func() {
		if e, err := r.Entry(r.t.Context(), "A", opts...); err == nil {
			started <- e
		}
	}()
	equal(r.t, "started at once", modelStarted(started), false)
	return started
}

func modelStarted(call <-chan entry.Entry) bool {
	synctest.Wait()
	return len(call) > 0
}

func TestModelWaiterTakesOnNewTerms(t *testing.T) {
	bubble(t, "weight", func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, concurrency: 2, wait: 1s, counts: calls}]")
		held := r.hold("A", 2, 2)
		waiter := modelQueue(r, entry.Weight(2))
		r.load("flow: [{resource: A, concurrency: 2, wait: 1s}]")
		held[0].Exit()
		equal(t, "started with one permit free", modelStarted(waiter), false)
		held[1].Exit()
		(<-waiter).Exit()
		r.hold("A", 2, 3, entry.MaxWait(0))
	})
	bubble(t, "override", func(t *testing.T) {
		const document = "flow: [{resource: A, per: user, concurrency: 2, wait: 1s, overrides: {%s}}]"
		r := newRig(t, fmt.Sprintf(document, "bob: 2"))
		held := r.hold("A", 2, 2, modelAnn)
		waiter := modelQueue(r, modelAnn)
		r.load(fmt.Sprintf(document, "ann: 1"))
		held[0].Exit()
		equal(t, "started at the old limit", modelStarted(waiter), false)
		held[1].Exit()
		equal(t, "started", modelStarted(waiter), true)
	})
	bubble(t, "override in a full table", func(t *testing.T) {
		const document = "flow: [{resource: A, per: user, max_keys: 1, qps: 1, wait: 2s, overrides: {%s}}]"
		r := newRig(t, fmt.Sprintf(document, "eve: 1"))
		r.hold("A", 1, 1, modelBob)
		r.hold("A", 1, 1, modelAnn)
		waiter := modelQueue(r, modelAnn)
		r.load(fmt.Sprintf(document, "ann: 2"))
		equal(t, "started", modelStarted(waiter), true)
		equal(t, "waiting", r.Rules()[0].Waiting, 0)
	})
}

func TestModelWaiterForRateHoldsNoConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `flow:
  - {resource: A, concurrency: 3, wait: 2s, name: pool}
  - {resource: [A, B], shared: true, qps: 2, counts: calls, wait: 2s}`)
		held := r.hold("A", 1, 1, entry.Weight(3))
		waiter := modelQueue(r)
		r.admits("B", 1, 1)
		exitAll(held)
		equal(t, "started", modelStarted(waiter), false)
		usage, err := r.Usage("pool", "A")
		equal(t, "error", err, nil)
		equal(t, "permits in use", usage.Used, 0)
	})
}

func TestModelSplitRuleKeepsItsPartsApart(t *testing.T) {
	for strict, lax := range map[string]string{"A": "B", "B": "A"} {
		bubble(t, "quota of "+strict, func(t *testing.T) {
			r := newRig(t, "flow: [{resource: [A, B], per: user, qps: 5}]")
			e := r.hold(strict, 1, 1)[0]
			r.load(fmt.Sprintf("flow: [{resource: %s, per: user, qps: 2}, {resource: %s, per: user, qps: 9}]", strict, lax))
			quota, _ := e.Quota()
			equal(t, "limit", quota.Limit, 2)
		})
		bubble(t, "idle key of "+strict, func(t *testing.T) {
			const rule = "{resource: %s, per: user, max_keys: 1, rate: %d/min, burst: 1}"
			r := newRig(t, fmt.Sprintf("flow: ["+rule+"]", "[A, B]", 5))
			r.hold(strict, 1, 1, modelAnn)
			r.load(fmt.Sprintf("flow: ["+rule+", "+rule+"]", strict, 1, lax, 600))
			time.Sleep(time.Second)
			r.hold(lax, 1, 1, modelBob) // looks for a state to drop
			r.blocks(strict, modelAnn)
		})
		bubble(t, "breaker of "+strict, func(t *testing.T) {
			const rule = "{resource: %s, per: user, consecutive_errors: %d}"
			r := newRig(t, fmt.Sprintf("degrade: ["+rule+"]", "[A, B]", 5))
			e := r.hold(strict, 1, 1)[0]
			r.load(fmt.Sprintf("degrade: ["+rule+", "+rule+"]", strict, 1, lax, 9))
			e.Fail(errBoom)
			e.Exit()
			r.blocks(strict)
		})
	}
}

func TestModelOverflowKeepsCallsInFlightForNewOverride(t *testing.T) {
	r := newRig(t, "flow: [{resource: A, per: user, max_keys: 1, concurrency: 2}]")
	r.hold("A", 1, 1, modelBob)
	held := r.hold("A", 2, 2, modelAnn)
	r.load("flow: [{resource: A, per: user, max_keys: 1, concurrency: 2, overrides: {ann: 3}}]")
	held = append(held, r.hold("A", 1, 3, modelAnn)...)
	exitAll(held)
	r.hold("A", 3, 4, modelAnn)
}

const modelPaced = "flow: [{resource: A, qps: 10, algorithm: leaky-bucket, wait: 1s, reserve: %d%%}]"

func TestModelReserveGapIsNoPermit(t *testing.T) {
	bubble(t, "goes with a refund", func(t *testing.T) {
		r := newRig(t, fmt.Sprintf(modelPaced, 50))
		r.hold("A", 1, 1, modelHigh)[0].Settle(0)
		r.hold("A", 1, 2, entry.MaxWait(0))
	})
	bubble(t, "is not refunded twice", func(t *testing.T) {
		r := newRig(t, fmt.Sprintf(modelPaced, 50))
		e := r.hold("A", 1, 1, entry.Weight(3))[0]
		e.Settle(2)
		e.Settle(1)
		equal(t, "retry after", r.blocks("A", modelHigh, entry.MaxWait(0)).RetryAfter, 100*time.Millisecond)
	})
	bubble(t, "comes with a reload", func(t *testing.T) {
		r := newRig(t, fmt.Sprintf(modelPaced, 0))
		r.admits("A", 1, 1)
		r.load(fmt.Sprintf(modelPaced, 50))
		equal(t, "retry after", r.blocks("A", modelHigh, entry.MaxWait(0)).RetryAfter, 100*time.Millisecond)
	})
}

func TestModelRulesSwapSpellings(t *testing.T) {
	const document = "flow: [{resource: %q, rate: 1/h}, {resource: %q, qps: 5}]"
	for _, other := range []string{"A", "*A"} {
		r := newRig(t, fmt.Sprintf(document, "A*", other))
		r.admits("A", 1, 1)
		r.load(fmt.Sprintf(document, other, "A*"))
		r.admits("A", 0, 1)
	}
}

func TestModelRefundAfterLoweredBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, qps: 1, burst: 8}]")
		r.admits("A", 8, 8)
		r.load("flow: [{resource: A, qps: 1, burst: 1}]")
		time.Sleep(time.Second)
		r.hold("A", 1, 1)[0].Settle(0)
		r.admits("A", 1, 2)
	})
}

func TestModelFixedWindowPaysDebtFromReserveToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{resource: A, qps: 4, algorithm: fixed-window, reserve: 75%}]")
		r.hold("A", 1, 1)[0].Settle(8)
		equal(t, "retry after", r.blocks("A").RetryAfter, 2*time.Second)
		time.Sleep(2 * time.Second)
		r.admits("A", 1, 2)
	})
}

func TestModelEarlyWaiterCountsWhenItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fmt.Sprintf(modelPaced, 50))
		e := r.hold("A", 1, 1, entry.Weight(3))[0]
		waiter := modelQueue(r, modelHigh)
		time.Sleep(50 * time.Millisecond)
		e.Settle(0)
		equal(t, "started", modelStarted(waiter), true)
		equal(t, "retry after", r.blocks("A", modelHigh, entry.MaxWait(0)).RetryAfter, 100*time.Millisecond)
	})
}

func TestModelReorderedQueuesDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const document = `flow:
  - {resource: [A, B], shared: true, concurrency: %d, wait: 1s}
  - {resource: [A, C], shared: true, concurrency: %d, wait: 1s}`
		r, heavy := newRig(t, fmt.Sprintf(document, 2, 3)), entry.Weight(2)
		b, c := r.hold("B", 1, 1, heavy), r.hold("C", 1, 1, heavy)
		first := modelQueue(r, heavy)
		exitAll(b)
		equal(t, "started with one of its grants", modelStarted(first), false)
		r.load(fmt.Sprintf(document, 3, 2))
		second := modelQueue(r, heavy, modelHigh)
		exitAll(c)
		equal(t, "either started", modelStarted(first) || modelStarted(second), true)
	})
}
