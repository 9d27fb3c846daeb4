package spillway

import (
	"errors"
	"testing"
	"time"
	"unsafe"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

// stepWallClock has the effect on g that a step of the wall clock would have:
// the wall reading of its origin moves against the present one, and the
// monotonic reading does not. Package time has no way to make such a value.
func stepWallClock(t *testing.T, g *Guard, step time.Duration) {
	t.Helper()
	before := g.origin
	const secondsShift = 30
	*(*int64)(unsafe.Pointer(&g.origin)) -= int64(step/time.Second) << secondsShift
	if before.Round(0).Sub(g.origin) != step || before.Sub(g.origin) != 0 {
		t.Fatal("the layout of time.Time has changed")
	}
}

func TestWallClockStepChangesNothing(t *testing.T) {
	set, err := rules.Parse([]byte(`
flow:
  - {resource: sliding, rate: 1/h}
  - {resource: token, rate: 1/h, burst: 1}
  - {resource: paced, rate: 1/h, algorithm: leaky-bucket}
  - {resource: fixed, rate: 1/3650d, algorithm: fixed-window}
degrade:
  - {resource: breaker, error_count: 1, open_for: 1h}`))
	g := New(WithLogger(zap.NewNop()))
	if err = errors.Join(err, g.Load(set)); err != nil {
		t.Fatal(err)
	}
	retryAfter := func(resource string) time.Duration {
		e, err := g.Entry(t.Context(), resource)
		e.Fail(errors.ErrUnsupported)
		e.Exit()
		if block, ok := errors.AsType[*entry.BlockError](err); ok {
			return block.RetryAfter
		}
		return 0
	}

	for _, rule := range g.Rules() {
		retryAfter(rule.Resource)
		before := retryAfter(rule.Resource)
		for _, step := range []time.Duration{-time.Hour, 3 * time.Hour, -2 * time.Hour} {
			stepWallClock(t, g, step)
			if got := retryAfter(rule.Resource); got == 0 || got > before || got < before-30*time.Minute {
				t.Errorf("%s: RetryAfter went from %v to %v after a step of %v", rule.Resource, before, got, step)
			}
		}
	}
}
