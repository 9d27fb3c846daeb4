package edge_test

import (
	"context"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/conformance"
	"github.com/spillway-go/spillway/internal/edge"
)

// A lateContext has a deadline, but no timer that has acted on it yet.
type lateContext struct {
	context.Context
	deadline time.Time
}

func (c lateContext) Deadline() (time.Time, bool) { return c.deadline, true }

func TestFailureAfterTheDeadlineDoesNotCount(t *testing.T) {
	for left, want := range map[time.Duration]int64{time.Hour: 1, -time.Millisecond: 0} {
		guard := conformance.Guard(t, "flow: []")
		e, err := guard.Entry(t.Context(), "work")
		if err != nil {
			t.Fatal(err)
		}
		edge.Finish(lateContext{t.Context(), time.Now().Add(left)}, e, true)
		if got := guard.Stats("work").Failed; got != want {
			t.Errorf("with %v left: got %d failures, want %d", left, got, want)
		}
	}
}
