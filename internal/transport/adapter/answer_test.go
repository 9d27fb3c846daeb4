package adapter_test

import (
	"context"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

func TestOnlyAClientThatHasGoneExcusesAFailure(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	timedOut, cancel := context.WithTimeout(t.Context(), -time.Second)
	defer cancel()

	for ctx, want := range map[context.Context]int64{t.Context(): 1, timedOut: 1, gone: 0} {
		guard := rig.NewGuard(t, "flow: []")
		e, err := guard.Entry(t.Context(), "work")
		if err != nil {
			t.Fatal(err)
		}
		adapter.Finish(ctx, e, true)
		if got := guard.Stats("work").Failed; got != want {
			t.Errorf("after %v: got %d failures, want %d", ctx.Err(), got, want)
		}
	}
}
