package limits

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// A seventh of a second is no whole nanosecond, so each call is a fraction of one late.
func TestCallsOnEachBoundaryAreAdmitted(t *testing.T) {
	const n = 7
	for _, rule := range []string{"algorithm: sliding-window", "algorithm: fixed-window", "algorithm: leaky-bucket", "burst: 1"} {
		rig.PlainAndKeyed(t, rule, func(t *testing.T, more string) {
			r, start := rig.New(t, rig.FlowRule(fmt.Sprintf("qps: %d, %s%s", n, rule, more))), time.Now()
			for k := range time.Duration(130 * n) { // past a sweep of the keys
				time.Sleep((k*time.Second+n-1)/n - time.Since(start))
				r.Admits("A", 1, 1)
			}
			time.Sleep(130*time.Second - 1 - time.Since(start))
			r.Blocks("A")
			time.Sleep(time.Nanosecond)
			r.Admits("A", 1, 1)
		})
	}
}
