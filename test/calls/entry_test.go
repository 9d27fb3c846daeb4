package calls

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
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/stat"
)

func TestMisuseIsHarmless(t *testing.T) {
	r := rig.New(t, rig.FlowRule("concurrency: 1")+"\n"+rig.DegradeRule("error_count: 1"))
	for range 200 {
		stale := r.Hold("A", 1, 1)[0]
		rig.Together(4, func(int) int { stale.Exit(); return 0 })

		live := r.Hold("A", 1, 2)[0] // most likely on the same pooled state
		blocked, _ := r.Entry(t.Context(), "A")
		for _, e := range []entry.Entry{stale, blocked, {}} {
			e.Fail(rig.ErrBoom)
			e.Ignore()
			e.Exit()
		}
		r.Hold("A", 0, 1)
		live.Exit()
	}
	stats := r.Stats("A")
	check.Equal(t, "counted", [3]int64{stats.Passed, stats.Failed, stats.InFlight}, [3]int64{400, 0, 0})
}

func TestCallsThatAreNeitherPassedNorBlocked(t *testing.T) {
	r := rig.New(t, rig.FlowRule("rate: 1/h"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Entry(ended, "A")
	check.Equal(t, "error", err, context.Canceled)

	_, err = r.Entry(t.Context(), "A", entry.Weight(-1))
	check.Mentions(t, err, "weight -1")
	check.Equal(t, "is a block", errors.Is(err, entry.ErrBlocked), false)

	check.Equal(t, "stats", r.Stats("A"), stat.Snapshot{})
	r.Admits("A", 1, 2)
}

func TestBlockErrorText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, `flow: [{resource: A, qps: 1}, {resource: B, qps: 0, name: shut}]`)
		r.Offer("A", 1, nil)
		check.Equal(t, "text", r.Call("A", nil).Error(), `spillway: "A" blocked by rule "A: qps 1" (rate); retry after 1s`)
		check.Equal(t, "text", r.Call("B", nil).Error(), `spillway: "B" blocked by rule "shut" (rate); retrying will not help`)
		check.Equal(t, "is ErrBlocked", errors.Is(r.Call("B", nil), entry.ErrBlocked), true)
	})
}

func TestDo(t *testing.T) {
	r := rig.New(t, `flow: [{resource: A, concurrency: 1}, {resource: shut, qps: 0}]`)
	ctx := t.Context()
	work := func(context.Context) (string, error) { return "work", nil }
	fallback := func(_ context.Context, b *entry.BlockError) (string, error) { return "fallback for " + b.Resource, nil }
	result := func(s string, err error) string {
		return fmt.Sprint(s, "/", errors.Is(err, entry.ErrBlocked), "/", err != nil)
	}

	check.Equal(t, "admitted", result(spillway.Do(ctx, r.Guard, "A", work, fallback)), "work/false/false")
	check.Equal(t, "blocked", result(spillway.Do(ctx, r.Guard, "shut", work, fallback)), "fallback for shut/false/false")
	check.Equal(t, "too heavy", result(spillway.Do(ctx, r.Guard, "A", work, nil, entry.Weight(2))), "/true/true")

	inner := func(ctx context.Context) (string, error) { return spillway.Do(ctx, r.Guard, "shut", work, nil) }
	check.Equal(t, "blocked inside", result(spillway.Do(ctx, r.Guard, "A", inner, fallback)), "/true/true")
	check.Equal(t, "Failed", r.Stats("A").Failed, 0)

	failing := func(context.Context) (string, error) { return "part", rig.ErrBoom }
	check.Equal(t, "failed", result(spillway.Do(ctx, r.Guard, "A", failing, fallback)), "part/false/true")

	ended, cancel := context.WithCancel(ctx)
	cancel()
	check.Equal(t, "ended", result(spillway.Do(ended, r.Guard, "shut", work, fallback)), "/false/true")

	check.Equal(t, "panic", recovered(func() {
		_, _ = spillway.Do(ctx, r.Guard, "A", func(context.Context) (string, error) { panic("work") }, fallback)
	}), "work")
	rig.Together(1, func(int) int {
		_, _ = spillway.Do(ctx, r.Guard, "A", func(context.Context) (string, error) { runtime.Goexit(); return "", nil }, nil)
		return 0
	})
	check.Equal(t, "Failed", r.Stats("A").Failed, 3)
	r.Hold("A", 1, 2)
}

func recovered(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestDefaultGuard(t *testing.T) {
	first := spillway.Default()
	defer spillway.SetDefault(first)
	check.Equal(t, "Default again", spillway.Default(), first)

	r := rig.New(t, rig.FlowRule("qps: 0"))
	spillway.SetDefault(r.Guard)
	_, err := spillway.Entry(t.Context(), "A")
	check.Equal(t, "blocked", errors.Is(err, entry.ErrBlocked), true)
	check.Equal(t, "counted in the first", first.Stats("A").Blocked, 0)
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
		r := rig.New(t, rig.FlowRule("qps: 3"), spillway.WithSlot(slot))
		e, _ := r.Entry(context.WithValue(t.Context(), requestKey{}, "r1"), "A", entry.Weight(3))
		r.Blocks("A")
		time.Sleep(time.Second)
		e.Exit()
		r.Offer("no rule", 1, rig.ErrBoom)
		r.Offer("A", 1, context.Canceled)
		r.Offer("A", 1, entry.ErrBlocked)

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
		r := rig.New(t, `flow: [{resource: A, qps: 2}, {resource: A, qps: 2, burst: 2}, {resource: A, concurrency: 1}]`,
			spillway.WithSlot(first), spillway.WithSlot(second), spillway.WithSlot(third))

		shared := &entry.BlockError{Rule: "closed"}
		second.onEnter = func() *entry.BlockError { return shared }
		check.Equal(t, "block", r.Blocks("A"), entry.BlockError{Resource: "A", Rule: "closed", Reason: entry.ReasonCustom})
		check.Equal(t, "the slot's own error", *shared, entry.BlockError{Rule: "closed"})

		second.onEnter = func() *entry.BlockError { panic("enter") }
		check.Equal(t, "panic", recovered(func() { r.Offer("A", 1, nil) }), "enter")
		check.Equal(t, "the first slot saw", fmt.Sprint(first.seen[1], ", ", first.seen[3]), "exit 1 blocked 0s, exit 3 blocked 0s")

		second.onEnter, second.onExit = nil, func() *entry.BlockError { panic("exit") }
		check.Equal(t, "panic", recovered(func() { r.Offer("A", 1, nil) }), "exit")
		check.Equal(t, "the third slot saw", fmt.Sprint(third.seen), "[enter A 1 <nil> exit 1 succeeded 0s]")

		second.onExit = nil
		r.Admits("A", 1, 3)
		check.Equal(t, "InFlight", r.Stats("A").InFlight, 0)
	})
}

func TestBlocksAreAllHeardButSeldomLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig.Rig
		heard := 0
		r = rig.New(t, rig.FlowRule("qps: 0"), spillway.OnBlock(func(_ context.Context, b *entry.BlockError) {
			heard++
			check.Equal(t, "Blocked, read from the listener", r.Stats(b.Resource).Blocked, int64(heard))
		}))
		for range 2500 {
			r.Blocks("A")
			time.Sleep(10 * time.Millisecond)
		}
		check.Equal(t, "heard", heard, 2500)
		lines := r.Logs.FilterMessage("calls blocked").All()
		check.Equal(t, "lines in 25 s", len(lines), 3)
		check.Equal(t, "the last", fmt.Sprint(lines[2].ContextMap()["blocked"]), "2001")
	})
}
