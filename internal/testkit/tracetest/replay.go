package tracetest

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

const ruleName, resource = "traced", "A"

var user = entry.Attr("user", "ann")

// An answer is what became of a call.
type answer struct {
	done  chan struct{}
	entry entry.Entry
	err   error
	took  time.Duration
	quota entry.Quota // right after it arrived
}

// Replay makes the calls to the resource A, within a synctest bubble. It asks for the
// Guard of each call, which must have the trace's rule.
func (tr Trace) Replay(t *testing.T, guard func() *spillway.Guard) {
	t.Helper()
	if tr.peer.startsEmpty && !tr.WarmsUp() {
		// Spend the burst in whole permits, and sit out what was too much.
		whole := math.Ceil(tr.Config.PermitsPerSecond)
		ask(t, guard(), call{N: int(whole)})
		time.Sleep(micros(math.Ceil((whole/tr.Config.PermitsPerSecond - 1) * 1e6)).duration())
	}
	start, answers := time.Now(), make([]*answer, len(tr.Calls))
	for i, c := range tr.Calls {
		time.Sleep(c.At.duration() - time.Since(start))
		synctest.Wait()
		answers[i] = ask(t, guard(), c)
	}
	for i, a := range answers {
		// Later calls would only differ because of the first that does.
		<-a.done
		if !t.Failed() {
			tr.compare(t, i, a)
		}
		a.entry.Exit()
	}
}

// ask returns once a call is decided or waits.
func ask(t *testing.T, g *spillway.Guard, c call) *answer {
	t.Helper()
	a, start := &answer{done: make(chan struct{})}, time.Now()
	go func() {
		defer close(a.done)
		a.entry, a.err = g.Entry(t.Context(), resource, user, entry.Weight(c.N), entry.MaxWait(c.MaxWait.duration()))
		a.took = time.Since(start)
	}()
	synctest.Wait()
	usage, err := g.Usage(ruleName, resource, user)
	if err != nil {
		t.Fatal(err)
	}
	a.quota = usage.Quota
	select {
	case <-a.done:
		if own, _ := a.entry.Quota(); a.err == nil && own != a.quota {
			t.Errorf("call at %v: Quota = %+v, but Usage has %+v", c.At.duration(), own, a.quota)
		}
	default:
	}
	return a
}

func (tr Trace) compare(t *testing.T, i int, got *answer) {
	t.Helper()
	want, slack := tr.Calls[i], tr.Tolerance.duration()
	check := func(ok bool, what string, got, wanted any) {
		if !ok {
			t.Errorf("call %d at %v: %s = %v, want %v", i, want.At.duration(), what, got, wanted)
		}
	}
	check(got.err == nil == want.OK, "admitted", got.err == nil, want.OK)
	check((got.took-want.Wait.duration()).Abs() <= slack, "wait", got.took, want.Wait.duration())
	if n := want.Remaining; n != nil {
		check(got.quota.Remaining == max(*n, 0), "Remaining", got.quota.Remaining, *n)
	}
	if d := want.Reset; d != nil {
		check((got.quota.Reset-d.duration()).Abs() <= slack, "Reset", got.quota.Reset, d.duration())
	}
	if block, ok := errors.AsType[*entry.BlockError](got.err); ok && want.RetryAfter != nil {
		got, d := block.RetryAfter, want.RetryAfter.duration()
		check(upToMillisecond(d-slack) <= got && got <= upToMillisecond(d+slack), "RetryAfter", got, d)
	}
}

func upToMillisecond(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}
