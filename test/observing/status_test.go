package observing

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/stat"
)

func TestStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 10"))
		for range 20 {
			held := r.Hold("A", 10, 15)
			held[0].Fail(rig.ErrBoom)
			time.Sleep(9 * time.Millisecond)
			rig.ExitAll(held[1:])
			time.Sleep(291 * time.Millisecond)
			held[0].Exit()
			time.Sleep(700 * time.Millisecond)
		}
		r.Hold("A", 10, 15)[0].Exit()
		time.Sleep(time.Second - 1)

		s := r.Stats("A")
		check.Equal(t, "totals", fmt.Sprint(s.Passed, s.Blocked, s.Failed, s.InFlight), "210 105 20 9")
		check.Equal(t, "rates", fmt.Sprintf("%.1f %.1f %.1f", s.PassedPerSecond, s.BlockedPerSecond, s.FailedPerSecond), "10.0 5.0 0.9")
		check.Equal(t, "quantiles", fmt.Sprint(s.P50.Round(time.Millisecond), s.P99.Round(100*time.Millisecond)), "9ms 300ms")

		time.Sleep(10 * time.Second)
		check.Equal(t, "later", r.Stats("A"), stat.Snapshot{Passed: 210, Blocked: 105, Failed: 20, InFlight: 9})
		check.Equal(t, "unknown", r.Stats("B"), stat.Snapshot{})
	})
}

func TestResourcesPastTheCapArePooled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("rate: 1/h"), spillway.WithMaxResources(100))
		r.Admits("A", 1, 1)
		r.Admits(spillway.OtherResources, 1, 1)
		held := r.Hold("held", 1, 1)
		for i := range 1000 {
			r.Admits(fmt.Sprint(i), 1, 1)
		}
		check.Equal(t, "own", r.Stats("98").Passed, 1)
		check.Equal(t, "not its own", r.Stats("99").Passed, 0)
		check.Equal(t, "pooled", r.Stats(spillway.OtherResources).Passed, 902)
		check.Equal(t, "events", len(r.EventsOf(spillway.TableFull)), 1)

		r.MustLoad(`flow: [{resource: A, rate: 1/h}, {resource: "500", rate: 1/h}]`)
		r.Admits("500", 1, 2)

		time.Sleep(11 * time.Second)
		for i := range 90 {
			r.Admits(fmt.Sprint(i), 1, 1)
		}
		for i := range 1000 {
			r.Admits(fmt.Sprint("new ", i), 1, 1)
		}
		check.Equal(t, "took an idle one's place", r.Stats("new 0").Passed, 1)
		check.Equal(t, "idle", r.Stats("95").Passed, 0)
		check.Equal(t, "busy", r.Stats("0").Passed, 2)
		check.Equal(t, "in flight, so not idle", r.Stats("held").InFlight, 1)
		r.Admits("A", 0, 1)
		rig.ExitAll(held)
	})
}

func TestNamesCannotFillMemory(t *testing.T) {
	r := rig.New(t, "")
	before := rig.LiveHeap()
	huge := strings.Repeat("x", 32<<10)
	for i := range 30_000 {
		name := fmt.Sprint(i, huge[:i%10*len(huge)/10])
		if i%2 == 0 {
			name = name[:min(len(name), 20)] // short, but part of a large string
		}
		r.Offer(name, 1, nil)
	}
	if grown := rig.LiveHeap() - before; grown > 20<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	runtime.KeepAlive(r)
}

// A gate is a custom slot that blocks every call once it is shut.
type gate struct{ shut bool }

func (g *gate) Enter(*entry.Call) (entry.Ticket, *entry.BlockError) {
	if g.shut {
		return 0, &entry.BlockError{}
	}
	return 0, nil
}

func (*gate) Exit(*entry.Call, entry.Ticket, entry.Outcome) {}

func TestLongNamesStayApartAndAreShownShort(t *testing.T) {
	long, slot := strings.Repeat("é", 1000), new(gate)
	r := rig.New(t, "flow: [{resource: "+long+"a, qps: 0}]", spillway.WithSlot(slot))
	r.Admits(long+"b", 2, 2)
	check.Equal(t, "Passed", r.Stats(long+"b").Passed, 2)

	block := r.Blocks(long + "a")
	check.Equal(t, "rule", block.Rule, block.Resource+": qps 0")
	r.Admits(block.Resource, 1, 1)
	slot.shut = true
	for _, shown := range []string{block.Resource, r.Blocks(long + "b").Resource} {
		if len(shown) > 256 || !strings.HasPrefix(shown, long[:200]) {
			t.Errorf("the resource is shown as %q", shown)
		}
	}
}

func TestRulesHoldAfterClose(t *testing.T) {
	r := rig.New(t, rig.FlowRule("rate: 1/h"))
	r.Close()
	r.Close()
	r.Admits("A", 1, 2)
}

func TestRulesCountBlocksByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{name: n, resource: [A, B], qps: 2, reserve: 50%}]")
		check.Same(t, "at first", r.Rules()[0].Reasons, []spillway.ReasonCount{{Reason: entry.ReasonRate}})
		check.Equal(t, "limit", r.Rules()[0].Limit, 4)

		r.MustLoad("degrade: [{name: n, resource: A, error_count: 1}]")
		r.Offer("A", 4, rig.ErrBoom)
		r.MustLoad("degrade: [{name: n, resource: A, error_count: 1, switched_off: true, dry_run: true}]")
		r.Admits("A", 2, 2)
		check.Same(t, "with two reasons", r.Rules()[0].Reasons, []spillway.ReasonCount{
			{Reason: entry.ReasonSwitchedOff, WouldBlock: 2}, {Reason: entry.ReasonBreaker, Blocked: 3},
		})
	})
}

func TestAResourceThatWasNeverCalledGoesWithItsRule(t *testing.T) {
	r := rig.New(t, "flow: [{resource: [called, never], qps: 1}]")
	r.Admits("called", 1, 1)
	r.MustLoad("flow: []")
	if list := r.Resources(); len(list) != 1 || list[0].Name != "called" {
		t.Errorf("the resources are %+v", list)
	}
}
