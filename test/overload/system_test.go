package spillway_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

// starved is a threshold that any process is above.
const starved = "memory: 0.000001%"

func systemRule(fields string) string { return "system: [{" + fields + "}]" }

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
func (r *rig) shedOf(resource string, length time.Duration, opts ...entry.Option) float64 {
	return trickle(length, func() bool { return r.call(resource, nil, opts...) != nil })
}

// shedOfSlow does the same for inbound calls that last a while, and that finish then ends.
func (r *rig) shedOfSlow(length, latency time.Duration, finish func(entry.Entry)) float64 {
	return trickle(length, func() bool {
		e, err := r.Entry(context.Background(), "A", entry.Inbound())
		time.AfterFunc(latency, func() { finish(e); e.Exit() })
		return err != nil
	})
}

func shareIs(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s = %.3f, want %v to %v", what, got, low, high)
	}
}

func TestSystemRuleChoosesItsCalls(t *testing.T) {
	bubble(t, "every inbound call", func(t *testing.T) {
		r := newRig(t, systemRule(starved+", unless: {plan: paid}"))
		r.shedOf("A", 5*time.Second, entry.Inbound())
		shareIs(t, "inbound", r.shedOf("B", time.Second, entry.Inbound()), 0.95, 1)
		shareIs(t, "not inbound", r.shedOf("A", time.Second), 0, 0)
		shareIs(t, "exempt", r.shedOf("A", time.Second, entry.Inbound(), entry.Attr("plan", "paid")), 0, 0)

		r.offer("A", 20, nil, entry.Inbound())
		want := entry.BlockError{Resource: "A", Rule: "(inbound): memory 0.000001% unless plan", Reason: entry.ReasonOverload}
		equal(t, "block", r.blocks("A", entry.Inbound()), want)
	})
	bubble(t, "a named feature", func(t *testing.T) {
		r := newRig(t, systemRule(starved+", resource: [A, 'B*']"))
		r.shedOf("A", 5*time.Second)
		shareIs(t, "named", r.shedOf("B1", time.Second), 0.95, 1)
		shareIs(t, "another", r.shedOf("C", time.Second, entry.Inbound()), 0, 0)
	})
	bubble(t, "after access and before degrade", func(t *testing.T) {
		r := newRig(t, systemRule(starved+", resource: A")+"\naccess: [{resource: A, deny: {user: eve}}]"+
			"\ndegrade: [{resource: A, switched_off: true, when: {user: bob}}]")
		r.shedOf("A", 5*time.Second)
		r.offer("A", 20, nil)
		equal(t, "reason", r.blocks("A", entry.Attr("user", "eve")).Reason, entry.ReasonAccess)
		equal(t, "reason", r.blocks("A", entry.Attr("user", "bob")).Reason, entry.ReasonOverload)
	})
}

func TestSystemRuleShedsByDegrees(t *testing.T) {
	bubble(t, "low priority first", func(t *testing.T) {
		r := newRig(t, systemRule("resource: A, "+starved)+"\npriority: [{resource: A, level: high, when: {plan: paid}}]")
		var first []string
		trickle(5*time.Second, func() bool {
			for name, opt := range map[string]entry.Option{"low": entry.Priority(entry.Low), "normal": {}, "high": entry.Attr("plan", "paid")} {
				if r.call("A", nil, opt) != nil && !strings.Contains(strings.Join(first, " "), name) {
					first = append(first, name)
				}
			}
			return false
		})
		equal(t, "order", strings.Join(first, " "), "low normal high")
	})
	bubble(t, "a call that is blocked later gives its turn back", func(t *testing.T) {
		r := newRig(t, systemRule("resource: '*', "+starved)+"\n"+limitOn("B", 0))
		time.Sleep(time.Minute)
		for range 100 {
			equal(t, "reason", r.blocks("B").Reason, entry.ReasonRate)
		}
		r.admits("A", 1, 100)
	})
}

func TestSystemLatency(t *testing.T) {
	const slow, quick = 300 * time.Millisecond, 20 * time.Millisecond
	// A call that ends during a reading may have its time counted in the next.
	readsQuick := func(t *testing.T, r *rig) {
		t.Helper()
		readings := r.Rules()[0].Readings
		readings.Latency = readings.Latency.Round(quick / 4)
		equal(t, "readings", readings, spillway.Readings{Latency: quick})
	}
	bubble(t, "sheds and recovers", func(t *testing.T) {
		r, finish := newRig(t, systemRule("latency: 100ms")), func(entry.Entry) {}
		shareIs(t, "shed when quick", r.shedOfSlow(5*time.Second, quick, finish), 0, 0)
		readsQuick(t, r)

		r.shedOfSlow(5*time.Second, slow, finish)
		shareIs(t, "shed when slow", r.shedOfSlow(5*time.Second, slow, finish), 0.9, 0.999)
		shareIs(t, "Shedding", r.Rules()[0].Shedding, 0.9, 1)

		r.shedOfSlow(10*time.Second, quick, finish)
		shareIs(t, "shed when quick again", r.shedOfSlow(5*time.Second, quick, finish), 0, 0)
		equal(t, "Shedding", r.Rules()[0].Shedding, 0)
		time.Sleep(slow)
	})
	bubble(t, "calls that take no time count", func(t *testing.T) {
		r := newRig(t, systemRule("latency: 10ms"))
		r.shedOfSlow(10*time.Second, slow, func(entry.Entry) {})
		r.shedOf("A", 3*time.Second, entry.Inbound())
		shareIs(t, "shed", r.shedOf("A", time.Second, entry.Inbound()), 0, 0)
	})
	bubble(t, "streams do not lower the mean", func(t *testing.T) {
		r := newRig(t, systemRule("latency: 1s"))
		r.shedOfSlow(time.Second, quick, func(entry.Entry) {})
		r.shedOfSlow(time.Second, quick, entry.Entry.Untimed)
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
		bubble(t, name, func(t *testing.T) {
			shareIs(t, "shed", newRig(t, systemRule("latency: 100ms")).shedOfSlow(5*time.Second, slow, c.finish), c.low, c.high)
			time.Sleep(slow)
		})
	}
}

func TestSystemRuleAcrossReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, systemRule("resource: A, dry_run: true, "+starved))
		shareIs(t, "shed by a dry run", r.shedOf("A", 5*time.Second), 0, 0)
		dry := r.Rules()[0]
		shareIs(t, "would have been shed", float64(dry.WouldBlock)/500, 0.5, 1)
		shareIs(t, "memory", dry.Readings.Memory, 1e-7, 1)
		equal(t, "the rule's copy", dry.System.DryRun, true)

		r.load(systemRule("resource: [A, B], latency: 1s, " + starved))
		shareIs(t, "shed at once", r.shedOf("A", time.Second/10), 0.9, 1)
		equal(t, "WouldBlock", r.Rules()[0].WouldBlock, dry.WouldBlock)

		r.load(systemRule("resource: [A, B], latency: 1s"))
		r.admits("A", 100, 100)
	})
}

func samplers() int {
	synctest.Wait()
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "overload.(*Monitor).sample(")
}

func TestSamplingLastsAsLongAsItsRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "system: [{cpu: 1}, {scheduler_delay: 1h}]")
		equal(t, "samplers for two rules", samplers(), 1)
		r.load("system: []")
		equal(t, "samplers for none", samplers(), 0)

		r.load(systemRule("resource: A, " + starved))
		shareIs(t, "shed", r.shedOf("A", 5*time.Second), 0.5, 1)
		r.Close()
		equal(t, "samplers after Close", samplers(), 0)
		r.admits("A", 100, 100)

		r.load(systemRule("resource: B, " + starved))
		equal(t, "samplers after a late Load", samplers(), 0)
		equal(t, "Shedding", r.Rules()[0].Shedding, 0)
	})
}

func TestSystemRuleUnderConcurrentReloads(t *testing.T) {
	r := newRig(t, "")
	stop := meanwhile(4, func() { r.offer("A", 1, nil, entry.Inbound()); r.Rules() })
	for i := range 300 {
		r.load([]string{systemRule(starved), systemRule("latency: 1s, " + starved), "system: []"}[i%3])
	}
	stop()
	equal(t, "in flight", r.Stats("A").InFlight, 0)
	r.admits("A", 100, 100, entry.Inbound())
}

func TestSystemRuleThatMovesInTwoStepsLeavesNoSampler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		original, moved := systemRule("resource: A, "+starved), systemRule("resource: A, memory: 0.000002%")
		deliver := r.mustWatch(docs{"a": original})
		r.shedOf("A", 5*time.Second)
		deliver(docs{"a": original, "b": moved}.update())
		deliver(docs{"b": moved}.update())
		shareIs(t, "shed", r.shedOf("A", time.Second/10), 0.9, 1)
		deliver(docs{"b": "system: []"}.update())
		equal(t, "samplers", samplers(), 0)
	})
}
