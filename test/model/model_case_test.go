package model

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// These are the shortest forms of faults that random histories have shown.

var modelAnn, modelBob, modelHigh = entry.Attr("user", "ann"), entry.Attr("user", "bob"), entry.Priority(entry.High)

// modelQueue makes a call to A that has to wait. Its Entry is sent if it is admitted.
func modelQueue(r *rig.Rig, opts ...entry.Option) <-chan entry.Entry {
	r.T.Helper()
	started := make(chan entry.Entry, 1)
	go func() {
		if e, err := r.Entry(r.T.Context(), "A", opts...); err == nil {
			started <- e
		}
	}()
	check.Equal(r.T, "started at once", modelStarted(started), false)
	return started
}

func modelStarted(call <-chan entry.Entry) bool {
	synctest.Wait()
	return len(call) > 0
}

func TestModelWaiterTakesOnNewTerms(t *testing.T) {
	rig.Bubble(t, "weight", func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, concurrency: 2, wait: 1s, counts: calls}]")
		held := r.Hold("A", 2, 2)
		waiter := modelQueue(r, entry.Weight(2))
		r.MustLoad("flow: [{resource: A, concurrency: 2, wait: 1s}]")
		held[0].Exit()
		check.Equal(t, "started with one permit free", modelStarted(waiter), false)
		held[1].Exit()
		(<-waiter).Exit()
		r.Hold("A", 2, 3, entry.MaxWait(0))
	})
	rig.Bubble(t, "override", func(t *testing.T) {
		const document = "flow: [{resource: A, per: user, concurrency: 2, wait: 1s, overrides: {%s}}]"
		r := rig.New(t, fmt.Sprintf(document, "bob: 2"))
		held := r.Hold("A", 2, 2, modelAnn)
		waiter := modelQueue(r, modelAnn)
		r.MustLoad(fmt.Sprintf(document, "ann: 1"))
		held[0].Exit()
		check.Equal(t, "started at the old limit", modelStarted(waiter), false)
		held[1].Exit()
		check.Equal(t, "started", modelStarted(waiter), true)
	})
	rig.Bubble(t, "override in a full table", func(t *testing.T) {
		const document = "flow: [{resource: A, per: user, max_keys: 1, qps: 1, wait: 2s, overrides: {%s}}]"
		r := rig.New(t, fmt.Sprintf(document, "eve: 1"))
		r.Hold("A", 1, 1, modelBob)
		r.Hold("A", 1, 1, modelAnn)
		waiter := modelQueue(r, modelAnn)
		r.MustLoad(fmt.Sprintf(document, "ann: 2"))
		check.Equal(t, "started", modelStarted(waiter), true)
		check.Equal(t, "waiting", r.Rules()[0].Waiting, 0)
	})
}

func TestModelWaiterForRateHoldsNoConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, `flow:
  - {resource: A, concurrency: 3, wait: 2s, name: pool}
  - {resource: [A, B], shared: true, qps: 2, counts: calls, wait: 2s}`)
		held := r.Hold("A", 1, 1, entry.Weight(3))
		waiter := modelQueue(r)
		r.Admits("B", 1, 1)
		rig.ExitAll(held)
		check.Equal(t, "started", modelStarted(waiter), false)
		usage, err := r.Usage("pool", "A")
		check.Equal(t, "error", err, nil)
		check.Equal(t, "permits in use", usage.Used, 0)
	})
}

func TestModelSplitRuleKeepsItsPartsApart(t *testing.T) {
	for strict, lax := range map[string]string{"A": "B", "B": "A"} {
		rig.Bubble(t, "quota of "+strict, func(t *testing.T) {
			r := rig.New(t, "flow: [{resource: [A, B], per: user, qps: 5}]")
			e := r.Hold(strict, 1, 1)[0]
			r.MustLoad(fmt.Sprintf("flow: [{resource: %s, per: user, qps: 2}, {resource: %s, per: user, qps: 9}]", strict, lax))
			quota, _ := e.Quota()
			check.Equal(t, "limit", quota.Limit, 2)
		})
		rig.Bubble(t, "idle key of "+strict, func(t *testing.T) {
			const rule = "{resource: %s, per: user, max_keys: 1, rate: %d/min, burst: 1}"
			r := rig.New(t, fmt.Sprintf("flow: ["+rule+"]", "[A, B]", 5))
			r.Hold(strict, 1, 1, modelAnn)
			r.MustLoad(fmt.Sprintf("flow: ["+rule+", "+rule+"]", strict, 1, lax, 600))
			time.Sleep(time.Second)
			r.Hold(lax, 1, 1, modelBob) // looks for a state to drop
			r.Blocks(strict, modelAnn)
		})
		rig.Bubble(t, "breaker of "+strict, func(t *testing.T) {
			const rule = "{resource: %s, per: user, consecutive_errors: %d}"
			r := rig.New(t, fmt.Sprintf("degrade: ["+rule+"]", "[A, B]", 5))
			e := r.Hold(strict, 1, 1)[0]
			r.MustLoad(fmt.Sprintf("degrade: ["+rule+", "+rule+"]", strict, 1, lax, 9))
			e.Fail(rig.ErrBoom)
			e.Exit()
			r.Blocks(strict)
		})
	}
}

func TestModelOverflowKeepsCallsInFlightForNewOverride(t *testing.T) {
	r := rig.New(t, "flow: [{resource: A, per: user, max_keys: 1, concurrency: 2}]")
	r.Hold("A", 1, 1, modelBob)
	held := r.Hold("A", 2, 2, modelAnn)
	r.MustLoad("flow: [{resource: A, per: user, max_keys: 1, concurrency: 2, overrides: {ann: 3}}]")
	held = append(held, r.Hold("A", 1, 3, modelAnn)...)
	rig.ExitAll(held)
	r.Hold("A", 3, 4, modelAnn)
}

const modelPaced = "flow: [{resource: A, qps: 10, algorithm: leaky-bucket, wait: 1s, reserve: %d%%}]"

func TestModelReserveGapIsNoPermit(t *testing.T) {
	rig.Bubble(t, "goes with a refund", func(t *testing.T) {
		r := rig.New(t, fmt.Sprintf(modelPaced, 50))
		r.Hold("A", 1, 1, modelHigh)[0].Settle(0)
		r.Hold("A", 1, 2, entry.MaxWait(0))
	})
	rig.Bubble(t, "is not refunded twice", func(t *testing.T) {
		r := rig.New(t, fmt.Sprintf(modelPaced, 50))
		e := r.Hold("A", 1, 1, entry.Weight(3))[0]
		e.Settle(2)
		e.Settle(1)
		check.Equal(t, "retry after", r.Blocks("A", modelHigh, entry.MaxWait(0)).RetryAfter, 100*time.Millisecond)
	})
	rig.Bubble(t, "comes with a reload", func(t *testing.T) {
		r := rig.New(t, fmt.Sprintf(modelPaced, 0))
		r.Admits("A", 1, 1)
		r.MustLoad(fmt.Sprintf(modelPaced, 50))
		check.Equal(t, "retry after", r.Blocks("A", modelHigh, entry.MaxWait(0)).RetryAfter, 100*time.Millisecond)
	})
}

func TestModelRulesSwapSpellings(t *testing.T) {
	const document = "flow: [{resource: %q, rate: 1/h}, {resource: %q, qps: 5}]"
	for _, other := range []string{"A", "*A"} {
		r := rig.New(t, fmt.Sprintf(document, "A*", other))
		r.Admits("A", 1, 1)
		r.MustLoad(fmt.Sprintf(document, other, "A*"))
		r.Admits("A", 0, 1)
	}
}

func TestModelRefundAfterLoweredBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, qps: 1, burst: 8}]")
		r.Admits("A", 8, 8)
		r.MustLoad("flow: [{resource: A, qps: 1, burst: 1}]")
		time.Sleep(time.Second)
		r.Hold("A", 1, 1)[0].Settle(0)
		r.Admits("A", 1, 2)
	})
}

func TestModelFixedWindowPaysDebtFromReserveToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, qps: 4, algorithm: fixed-window, reserve: 75%}]")
		r.Hold("A", 1, 1)[0].Settle(8)
		check.Equal(t, "retry after", r.Blocks("A").RetryAfter, 2*time.Second)
		time.Sleep(2 * time.Second)
		r.Admits("A", 1, 2)
	})
}

func TestModelEarlyWaiterCountsWhenItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, fmt.Sprintf(modelPaced, 50))
		e := r.Hold("A", 1, 1, entry.Weight(3))[0]
		waiter := modelQueue(r, modelHigh)
		time.Sleep(50 * time.Millisecond)
		e.Settle(0)
		check.Equal(t, "started", modelStarted(waiter), true)
		check.Equal(t, "retry after", r.Blocks("A", modelHigh, entry.MaxWait(0)).RetryAfter, 100*time.Millisecond)
	})
}

func TestModelReorderedQueuesDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const document = `flow:
  - {resource: [A, B], shared: true, concurrency: %d, wait: 1s}
  - {resource: [A, C], shared: true, concurrency: %d, wait: 1s}`
		r, heavy := rig.New(t, fmt.Sprintf(document, 2, 3)), entry.Weight(2)
		b, c := r.Hold("B", 1, 1, heavy), r.Hold("C", 1, 1, heavy)
		first := modelQueue(r, heavy)
		rig.ExitAll(b)
		check.Equal(t, "started with one of its grants", modelStarted(first), false)
		r.MustLoad(fmt.Sprintf(document, 3, 2))
		second := modelQueue(r, heavy, modelHigh)
		rig.ExitAll(c)
		check.Equal(t, "either started", modelStarted(first) || modelStarted(second), true)
	})
}
