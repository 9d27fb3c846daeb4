//go:build !race

// The race detector makes sync.Pool drop objects, so `make test` runs these
// without it as well.

package spillway_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestCallsAllocateNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow:
  - {resource: A, qps: 1e6}
  - {resource: A, qps: 1e6, algorithm: fixed-window}
  - {resource: A, qps: 1e6, algorithm: token-bucket}
  - {resource: A, qps: 1e6, algorithm: leaky-bucket, burst: 1e6}
  - {resource: A, concurrency: 10}
  - {resource: shut, qps: 0}
degrade:
  - {resource: A, error_ratio: 90%, slow_ratio: 90%, slow_after: 1s}`)
		ctx, long := t.Context(), strings.Repeat("x", 1000)

		// One run is many calls over many windows, so that even a rare allocation
		// shows. AllocsPerRun makes one more first, in which the logs grow.
		allocs := testing.AllocsPerRun(1, func() {
			for i := range 3000 {
				for _, resource := range []string{"A", "no rule", long} {
					e, _ := r.Entry(ctx, resource, entry.Weight(2))
					e.Fail(errBoom)
					e.Exit()
				}
				_, _ = spillway.Do(ctx, r.Guard, "A", func(context.Context) (int, error) { return i, nil }, nil)
				time.Sleep(7 * time.Millisecond)
			}
		})
		equal(t, "allocations of admitted calls", allocs, 0)
		equal(t, "Passed", r.Stats("A").Passed, 12_000)

		equal(t, "allocations of blocked calls", testing.AllocsPerRun(1, func() { r.offer("shut", 1000, nil) }), 0)
	})
}
