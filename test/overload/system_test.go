package overload

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// trickle calls f a hundred times a second, and returns the share of the times that it
// reported true.
func trickle(length time.Duration, f func() bool) float64 {
	const gap = 10 * time.Millisecond
	n := 0
	for range length / gap {
		if time.Sleep(gap); f() {
			n++
		}
	}
	return float64(n) / float64(length/gap)
}

// shedOf returns the share of a trickle of calls that is blocked.
func shedOf(r *rig.Rig, resource string, length time.Duration, opts ...entry.Option) float64 {
	return trickle(length, func() bool { return r.Call(resource, nil, opts...) != nil })
}

// shedOfSlow does the same for inbound calls that last a while, and that finish then ends.
func shedOfSlow(r *rig.Rig, length, latency time.Duration, finish func(entry.Entry)) float64 {
	return trickle(length, func() bool {
		e, err := r.Entry(context.Background(), "A", entry.Inbound())
		time.AfterFunc(latency, func() { finish(e); e.Exit() })
		return err != nil
	})
}

func TestSystemRuleChoosesItsCalls(t *testing.T) {
	rig.Bubble(t, "every inbound call", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule(rig.Starved+", unless: {plan: paid}"))
		shedOf(r, "A", 5*time.Second, entry.Inbound())
		check.Between(t, "inbound", shedOf(r, "B", time.Second, entry.Inbound()), 0.95, 1)
		check.Between(t, "not inbound", shedOf(r, "A", time.Second), 0, 0)
		check.Between(t, "exempt", shedOf(r, "A", time.Second, entry.Inbound(), entry.Attr("plan", "paid")), 0, 0)

		r.Offer("A", 20, nil, entry.Inbound())
		want := entry.BlockError{Resource: "A", Rule: "(inbound): memory 0.000001% unless plan", Reason: entry.ReasonOverload}
		check.Equal(t, "block", r.Blocks("A", entry.Inbound()), want)
	})
	rig.Bubble(t, "a named feature", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule(rig.Starved+", resource: [A, 'B*']"))
		shedOf(r, "A", 5*time.Second)
		check.Between(t, "named", shedOf(r, "B1", time.Second), 0.95, 1)
		check.Between(t, "another", shedOf(r, "C", time.Second, entry.Inbound()), 0, 0)
	})
	rig.Bubble(t, "after access and before degrade", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule(rig.Starved+", resource: A")+"\naccess: [{resource: A, deny: {user: eve}}]"+
			"\ndegrade: [{resource: A, switched_off: true, when: {user: bob}}]")
		shedOf(r, "A", 5*time.Second)
		r.Offer("A", 20, nil)
		check.Equal(t, "reason", r.Blocks("A", entry.Attr("user", "eve")).Reason, entry.ReasonAccess)
		check.Equal(t, "reason", r.Blocks("A", entry.Attr("user", "bob")).Reason, entry.ReasonOverload)
	})
}

func TestSystemRuleShedsByDegrees(t *testing.T) {
	rig.Bubble(t, "low priority first", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule("resource: A, "+rig.Starved)+"\npriority: [{resource: A, level: high, when: {plan: paid}}]")
		var first []string
		trickle(5*time.Second, func() bool {
			for name, opt := range map[string]entry.Option{"low": entry.Priority(entry.Low), "normal": {}, "high": entry.Attr("plan", "paid")} {
				if r.Call("A", nil, opt) != nil && !strings.Contains(strings.Join(first, " "), name) {
					first = append(first, name)
				}
			}
			return false
		})
		check.Equal(t, "order", strings.Join(first, " "), "low normal high")
	})
	rig.Bubble(t, "a call that is blocked later gives its turn back", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule("resource: '*', "+rig.Starved)+"\n"+rig.LimitOn("B", 0))
		time.Sleep(time.Minute)
		for range 100 {
			check.Equal(t, "reason", r.Blocks("B").Reason, entry.ReasonRate)
		}
		r.Admits("A", 1, 100)
	})
}

func TestSystemLatency(t *testing.T) {
	const slow, quick = 300 * time.Millisecond, 20 * time.Millisecond
	// A call that ends during a reading may have its time counted in the next.
	readsQuick := func(t *testing.T, r *rig.Rig) {
		t.Helper()
		readings := r.Rules()[0].Readings
		readings.Latency = readings.Latency.Round(quick / 4)
		check.Equal(t, "readings", readings, spillway.Readings{Latency: quick})
	}
	rig.Bubble(t, "sheds and recovers", func(t *testing.T) {
		r, finish := rig.New(t, rig.SystemRule("latency: 100ms")), func(entry.Entry) {}
		check.Between(t, "shed when quick", shedOfSlow(r, 5*time.Second, quick, finish), 0, 0)
		readsQuick(t, r)

		shedOfSlow(r, 5*time.Second, slow, finish)
		check.Between(t, "shed when slow", shedOfSlow(r, 5*time.Second, slow, finish), 0.9, 0.999)
		check.Between(t, "Shedding", r.Rules()[0].Shedding, 0.9, 1)

		shedOfSlow(r, 10*time.Second, quick, finish)
		check.Between(t, "shed when quick again", shedOfSlow(r, 5*time.Second, quick, finish), 0, 0)
		check.Equal(t, "Shedding", r.Rules()[0].Shedding, 0)
		time.Sleep(slow)
	})
	rig.Bubble(t, "calls that take no time count", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule("latency: 10ms"))
		shedOfSlow(r, 10*time.Second, slow, func(entry.Entry) {})
		shedOf(r, "A", 3*time.Second, entry.Inbound())
		check.Between(t, "shed", shedOf(r, "A", time.Second, entry.Inbound()), 0, 0)
	})
	rig.Bubble(t, "streams do not lower the mean", func(t *testing.T) {
		r := rig.New(t, rig.SystemRule("latency: 1s"))
		shedOfSlow(r, time.Second, quick, func(entry.Entry) {})
		shedOfSlow(r, time.Second, quick, entry.Entry.Untimed)
		readsQuick(t, r)
	})
	for name, c := range map[string]struct {
		finish    func(entry.Entry)
		low, high float64
	}{
		"streams do not count":       {entry.Entry.Untimed, 0, 0},
		"ignored calls do not count": {entry.Entry.Ignore, 0, 0},
		"callers who gave up count":  {func(e entry.Entry) { e.Fail(context.Canceled) }, 0.5, 1},
	} {
		rig.Bubble(t, name, func(t *testing.T) {
			check.Between(t, "shed", shedOfSlow(rig.New(t, rig.SystemRule("latency: 100ms")), 5*time.Second, slow, c.finish), c.low, c.high)
			time.Sleep(slow)
		})
	}
}

func TestSystemRuleAcrossReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.SystemRule("resource: A, dry_run: true, "+rig.Starved))
		check.Between(t, "shed by a dry run", shedOf(r, "A", 5*time.Second), 0, 0)
		dry := r.Rules()[0]
		check.Between(t, "would have been shed", float64(dry.WouldBlock)/500, 0.5, 1)
		check.Between(t, "memory", dry.Readings.Memory, 1e-7, 1)
		check.Equal(t, "the rule's copy", dry.System.DryRun, true)

		r.MustLoad(rig.SystemRule("resource: [A, B], latency: 1s, " + rig.Starved))
		check.Between(t, "shed at once", shedOf(r, "A", time.Second/10), 0.9, 1)
		check.Equal(t, "WouldBlock", r.Rules()[0].WouldBlock, dry.WouldBlock)

		r.MustLoad(rig.SystemRule("resource: [A, B], latency: 1s"))
		r.Admits("A", 100, 100)
	})
}

func samplers() int {
	synctest.Wait()
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "overload.(*Monitor).run(")
}

func TestSamplingLastsAsLongAsItsRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "system: [{cpu: 1}, {scheduler_delay: 1h}]")
		check.Equal(t, "samplers for two rules", samplers(), 1)
		r.MustLoad("system: []")
		check.Equal(t, "samplers for none", samplers(), 0)

		r.MustLoad(rig.SystemRule("resource: A, " + rig.Starved))
		check.Between(t, "shed", shedOf(r, "A", 5*time.Second), 0.5, 1)
		r.Close()
		check.Equal(t, "samplers after Close", samplers(), 0)
		r.Admits("A", 100, 100)

		r.MustLoad(rig.SystemRule("resource: B, " + rig.Starved))
		check.Equal(t, "samplers after a late Load", samplers(), 0)
		check.Equal(t, "Shedding", r.Rules()[0].Shedding, 0)
	})
}

func TestSystemRuleUnderConcurrentReloads(t *testing.T) {
	r := rig.New(t, "")
	stop := rig.Meanwhile(4, func() { r.Offer("A", 1, nil, entry.Inbound()); r.Rules() })
	for i := range 300 {
		r.MustLoad([]string{rig.SystemRule(rig.Starved), rig.SystemRule("latency: 1s, " + rig.Starved), "system: []"}[i%3])
	}
	stop()
	check.Equal(t, "in flight", r.Stats("A").InFlight, 0)
	r.Admits("A", 100, 100, entry.Inbound())
}

func TestSystemRuleThatMovesInTwoStepsLeavesNoSampler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "")
		original, moved := rig.SystemRule("resource: A, "+rig.Starved), rig.SystemRule("resource: A, memory: 0.000002%")
		deliver := r.MustWatchDocs(rig.Docs{"a": original})
		shedOf(r, "A", 5*time.Second)
		deliver(rig.Docs{"a": original, "b": moved}.Update())
		deliver(rig.Docs{"b": moved}.Update())
		check.Between(t, "shed", shedOf(r, "A", time.Second/10), 0.9, 1)
		deliver(rig.Docs{"b": "system: []"}.Update())
		check.Equal(t, "samplers", samplers(), 0)
	})
}
