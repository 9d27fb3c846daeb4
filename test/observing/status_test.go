package spillway_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/stat"
)

func TestStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("qps: 10"))
		for range 20 {
			held := r.hold("A", 10, 15)
			held[0].Fail(errBoom)
			time.Sleep(9 * time.Millisecond)
			exitAll(held[1:])
			time.Sleep(291 * time.Millisecond)
			held[0].Exit()
			time.Sleep(700 * time.Millisecond)
		}
		r.hold("A", 10, 15)[0].Exit()
		time.Sleep(time.Second - 1)

		s := r.Stats("A")
		equal(t, "totals", fmt.Sprint(s.Passed, s.Blocked, s.Failed, s.InFlight), "210 105 20 9")
		equal(t, "rates", fmt.Sprintf("%.1f %.1f %.1f", s.PassedPerSecond, s.BlockedPerSecond, s.FailedPerSecond), "10.0 5.0 0.9")
		equal(t, "quantiles", fmt.Sprint(s.P50.Round(time.Millisecond), s.P99.Round(100*time.Millisecond)), "9ms 300ms")

		time.Sleep(10 * time.Second)
		equal(t, "later", r.Stats("A"), stat.Snapshot{Passed: 210, Blocked: 105, Failed: 20, InFlight: 9})
		equal(t, "unknown", r.Stats("B"), stat.Snapshot{})
	})
}

func TestResourcesPastTheCapArePooled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("rate: 1/h"), spillway.WithMaxResources(100))
		r.admits("A", 1, 1)
		r.admits(spillway.OtherResources, 1, 1)
		held := r.hold("held", 1, 1)
		for i := range 1000 {
			r.admits(fmt.Sprint(i), 1, 1)
		}
		equal(t, "own", r.Stats("98").Passed, 1)
		equal(t, "not its own", r.Stats("99").Passed, 0)
		equal(t, "pooled", r.Stats(spillway.OtherResources).Passed, 902)
		equal(t, "events", len(r.eventsOf(spillway.TableFull)), 1)

		r.load(`flow: [{resource: A, rate: 1/h}, {resource: "500", rate: 1/h}]`)
		r.admits("500", 1, 2)

		time.Sleep(11 * time.Second)
		for i := range 90 {
			r.admits(fmt.Sprint(i), 1, 1)
		}
		for i := range 1000 {
			r.admits(fmt.Sprint("new ", i), 1, 1)
		}
		equal(t, "took an idle one's place", r.Stats("new 0").Passed, 1)
		equal(t, "idle", r.Stats("95").Passed, 0)
		equal(t, "busy", r.Stats("0").Passed, 2)
		equal(t, "in flight, so not idle", r.Stats("held").InFlight, 1)
		r.admits("A", 0, 1)
		exitAll(held)
	})
}

func TestNamesCannotFillMemory(t *testing.T) {
	r := newRig(t, "")
	before := liveHeap()
	huge := strings.Repeat("x", 32<<10)
	for i := range 30_000 {
		name := fmt.Sprint(i, huge[:i%10*len(huge)/10])
		if i%2 == 0 {
			name = name[:min(len(name), 20)] // short, but part of a large string
		}
		r.offer(name, 1, nil)
	}
	if grown := liveHeap() - before; grown > 20<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	runtime.KeepAlive(r)
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool keeps an earlier test's Guard through the first
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestLongNamesStayApartAndAreShownShort(t *testing.T) {
	long, slot := strings.Repeat("é", 1000), new(spy)
	r := newRig(t, "flow: [{resource: "+long+"a, qps: 0}]", spillway.WithSlot(slot))
	r.admits(long+"b", 2, 2)
	equal(t, "Passed", r.Stats(long+"b").Passed, 2)

	block := r.blocks(long + "a")
	equal(t, "rule", block.Rule, block.Resource+": qps 0")
	r.admits(block.Resource, 1, 1)
	slot.onEnter = func() *entry.BlockError { return &entry.BlockError{} }
	for _, shown := range []string{block.Resource, r.blocks(long + "b").Resource} {
		if len(shown) > 256 || !strings.HasPrefix(shown, long[:200]) {
			t.Errorf("the resource is shown as %q", shown)
		}
	}
}

func TestRulesHoldAfterClose(t *testing.T) {
	r := newRig(t, flowRule("rate: 1/h"))
	r.Close()
	r.Close()
	r.admits("A", 1, 2)
}

func TestRulesCountBlocksByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "flow: [{name: n, resource: [A, B], qps: 2, reserve: 50%}]")
		same(t, "at first", r.Rules()[0].Reasons, []spillway.ReasonCount{{Reason: entry.ReasonRate}})
		equal(t, "limit", r.Rules()[0].Limit, 4)

		r.load("degrade: [{name: n, resource: A, error_count: 1}]")
		r.offer("A", 4, errBoom)
		r.load("degrade: [{name: n, resource: A, error_count: 1, switched_off: true, dry_run: true}]")
		r.admits("A", 2, 2)
		same(t, "with two reasons", r.Rules()[0].Reasons, []spillway.ReasonCount{
			{Reason: entry.ReasonSwitchedOff, WouldBlock: 2}, {Reason: entry.ReasonBreaker, Blocked: 3},
		})
	})
}

func TestAResourceThatWasNeverCalledGoesWithItsRule(t *testing.T) {
	r := newRig(t, "flow: [{resource: [called, never], qps: 1}]")
	r.admits("called", 1, 1)
	r.load("flow: []")
	if list := r.Resources(); len(list) != 1 || list[0].Name != "called" {
		t.Errorf("the resources are %+v", list)
	}
}
