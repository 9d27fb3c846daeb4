package spillway_test

import (
	"fmt"
	"testing"
	"time"
)

// A seventh of a second is no whole nanosecond, so each call is a fraction of one late.
func TestCallsOnEachBoundaryAreAdmitted(t *testing.T) {
	const n = 7
	for _, rule := range []string{"algorithm: sliding-window", "algorithm: fixed-window", "algorithm: leaky-bucket", "burst: 1"} {
		plainAndKeyed(t, rule, func(t *testing.T, more string) {
			r, start := newRig(t, flowRule(fmt.Sprintf("qps: %d, %s%s", n, rule, more))), time.Now()
			for k := range time.Duration(130 * n) { // past a sweep of the keys
				time.Sleep((k*time.Second+n-1)/n - time.Since(start))
				r.admits("A", 1, 1)
			}
			time.Sleep(130*time.Second - 1 - time.Since(start))
			r.blocks("A")
			time.Sleep(time.Nanosecond)
			r.admits("A", 1, 1)
		})
	}
}
