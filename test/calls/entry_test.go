package spillway_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/stat"
)

func TestMisuseIsHarmless(t *testing.T) {
	r := newRig(t, flowRule("concurrency: 1")+"\n"+degradeRule("error_count: 1"))
	for range 200 {
		stale := r.hold("A", 1, 1)[0]
		together(4, func() int { stale.Exit(); return 0 })

		live := r.hold("A", 1, 2)[0] // most likely on the same pooled state
		blocked, _ := r.Entry(t.Context(), "A")
		for _, e := range []entry.Entry{stale, blocked, {}} {
			e.Fail(errBoom)
			e.Ignore()
			e.Exit()
		}
		r.hold("A", 0, 1)
		live.Exit()
	}
	stats := r.Stats("A")
	equal(t, "counted", [3]int64{stats.Passed, stats.Failed, stats.InFlight}, [3]int64{400, 0, 0})
}

func TestCallsThatAreNeitherPassedNorBlocked(t *testing.T) {
	r := newRig(t, flowRule("rate: 1/h"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Entry(ended, "A")
	equal(t, "error", err, context.Canceled)

	_, err = r.Entry(t.Context(), "A", entry.Weight(-1))
	mentions(t, err, "weight -1")
	equal(t, "is a block", errors.Is(err, entry.ErrBlocked), false)

	equal(t, "stats", r.Stats("A"), stat.Snapshot{})
	r.admits("A", 1, 2)
}

func TestBlockErrorText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `flow: [{resource: A, qps: 1}, {resource: B, qps: 0, name: shut}]`)
		r.offer("A", 1, nil)
		equal(t, "text", r.call("A", nil).Error(), `spillway: "A" blocked by rule "A: qps 1" (rate); retry after 1s`)
		equal(t, "text", r.call("B", nil).Error(), `spillway: "B" blocked by rule "shut" (rate); retrying will not help`)
		equal(t, "is ErrBlocked", errors.Is(r.call("B", nil), entry.ErrBlocked), true)
	})
}

func TestDo(t *testing.T) {
	r := newRig(t, `flow: [{resource: A, concurrency: 1}, {resource: shut, qps: 0}]`)
	ctx := t.Context()
	work := func(context.Context) (string, error) { return "work", nil }
	fallback := func(_ context.Context, b *entry.BlockError) (string, error) { return "fallback for " + b.Resource, nil }
	result := func(s string, err error) string {
		return fmt.Sprint(s, "/", errors.Is(err, entry.ErrBlocked), "/", err != nil)
	}

	equal(t, "admitted", result(spillway.Do(ctx, r.Guard, "A", work, fallback)), "work/false/false")
	equal(t, "blocked", result(spillway.Do(ctx, r.Guard, "shut", work, fallback)), "fallback for shut/false/false")
	equal(t, "too heavy", result(spillway.Do(ctx, r.Guard, "A", work, nil, entry.Weight(2))), "/true/true")

	inner := func(ctx context.Context) (string, error) { return spillway.Do(ctx, r.Guard, "shut", work, nil) }
	equal(t, "blocked inside", result(spillway.Do(ctx, r.Guard, "A", inner, fallback)), "/true/true")
	equal(t, "Failed", r.Stats("A").Failed, 0)

	failing := func(context.Context) (string, error) { return "part", errBoom }
	equal(t, "failed", result(spillway.Do(ctx, r.Guard, "A", failing, fallback)), "part/false/true")

	ended, cancel := context.WithCancel(ctx)
	cancel()
	equal(t, "ended", result(spillway.Do(ended, r.Guard, "shut", work, fallback)), "/false/true")

	equal(t, "panic", recovered(func() {
		_, _ = spillway.Do(ctx, r.Guard, "A", func(context.Context) (string, error) { panic("work") }, fallback)
	}), "work")
	together(1, func() int {
		_, _ = spillway.Do(ctx, r.Guard, "A", func(context.Context) (string, error) { runtime.Goexit(); return "", nil }, nil)
		return 0
	})
	equal(t, "Failed", r.Stats("A").Failed, 3)
	r.hold("A", 1, 2)
}

func recovered(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestDefaultGuard(t *testing.T) {
	first := spillway.Default()
	defer spillway.SetDefault(first)
	equal(t, "Default again", spillway.Default(), first)

	r := newRig(t, flowRule("qps: 0"))
	spillway.SetDefault(r.Guard)
	_, err := spillway.Entry(t.Context(), "A")
	equal(t, "blocked", errors.Is(err, entry.ErrBlocked), true)
	equal(t, "counted in the first", first.Stats("A").Blocked, 0)
}

// A spy is a custom slot that notes what it sees, and obeys orders.
type spy struct {
	seen            []string
	onEnter, onExit func() *entry.BlockError
}

type requestKey struct{}

func (s *spy) Enter(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	if s.onEnter != nil {
		return 0, s.onEnter()
	}
	s.seen = append(s.seen, fmt.Sprint("enter ", c.Resource(), " ", c.Weight(), " ", c.Context().Value(requestKey{})))
	return entry.Ticket(len(s.seen)), nil
}

func (s *spy) Exit(c *entry.Call, t entry.Ticket, o entry.Outcome) {
	s.seen = append(s.seen, fmt.Sprint("exit ", t, " ", o, " ", c.Latency()))
	if s.onExit != nil {
		_ = s.onExit()
	}
}

func TestCustomSlotSeesEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slot := new(spy)
		r := newRig(t, flowRule("qps: 3"), spillway.WithSlot(slot))
		e, _ := r.Entry(context.WithValue(t.Context(), requestKey{}, "r1"), "A", entry.Weight(3))
		r.blocks("A")
		time.Sleep(time.Second)
		e.Exit()
		r.offer("no rule", 1, errBoom)
		r.offer("A", 1, context.Canceled)
		r.offer("A", 1, entry.ErrBlocked)

		want := []string{
			"enter A 3 r1", "exit 1 succeeded 1s",
			"enter no rule 1 <nil>", "exit 3 failed 0s",
			"enter A 1 <nil>", "exit 5 canceled 0s",
			"enter A 1 <nil>", "exit 7 ignored 0s",
		}
		if !slices.Equal(slot.seen, want) {
			t.Errorf("the slot saw %q, want %q", slot.seen, want)
		}
	})
}

func TestCustomSlotCannotCostPermits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, third := new(spy), new(spy), new(spy)
		r := newRig(t, `flow: [{resource: A, qps: 2}, {resource: A, qps: 2, burst: 2}, {resource: A, concurrency: 1}]`,
			spillway.WithSlot(first), spillway.WithSlot(second), spillway.WithSlot(third))

		shared := &entry.BlockError{Rule: "closed"}
		second.onEnter = func() *entry.BlockError { return shared }
		equal(t, "block", r.blocks("A"), entry.BlockError{Resource: "A", Rule: "closed", Reason: entry.ReasonCustom})
		equal(t, "the slot's own error", *shared, entry.BlockError{Rule: "closed"})

		second.onEnter = func() *entry.BlockError { panic("enter") }
		equal(t, "panic", recovered(func() { r.offer("A", 1, nil) }), "enter")
		equal(t, "the first slot saw", fmt.Sprint(first.seen[1], ", ", first.seen[3]), "exit 1 blocked 0s, exit 3 blocked 0s")

		second.onEnter, second.onExit = nil, func() *entry.BlockError { panic("exit") }
		equal(t, "panic", recovered(func() { r.offer("A", 1, nil) }), "exit")
		equal(t, "the third slot saw", fmt.Sprint(third.seen), "[enter A 1 <nil> exit 1 succeeded 0s]")

		second.onExit = nil
		r.admits("A", 1, 3)
		equal(t, "InFlight", r.Stats("A").InFlight, 0)
	})
}

func TestBlocksAreAllHeardButSeldomLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		heard := 0
		r = newRig(t, flowRule("qps: 0"), spillway.OnBlock(func(_ context.Context, b *entry.BlockError) {
			heard++
			equal(t, "Blocked, read from the listener", r.Stats(b.Resource).Blocked, int64(heard))
		}))
		for range 2500 {
			r.blocks("A")
			time.Sleep(10 * time.Millisecond)
		}
		equal(t, "heard", heard, 2500)
		lines := r.logs.FilterMessage("calls blocked").All()
		equal(t, "lines in 25 s", len(lines), 3)
		equal(t, "the last", fmt.Sprint(lines[2].ContextMap()["blocked"]), "2001")
	})
}
