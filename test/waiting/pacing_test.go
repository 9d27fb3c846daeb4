//go:build !race

// The race detector makes so many waiters too slow, so `make test` runs this
// without it.

package waiting

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestPacingIsAccurateAboveAThousandASecond(t *testing.T) {
	for qps, seconds := range map[int]int{1001: 10, 1500: 10, 2500: 10, 50_000: 2} {
		rig.PlainAndKeyed(t, fmt.Sprint(qps), func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule(fmt.Sprintf("qps: %d, algorithm: leaky-bucket, wait: 100ms%s", qps, more)))
			start, ann := time.Now(), rig.User("ann")
			var released atomic.Int64
			var wg sync.WaitGroup
			for i := range 2 * qps * seconds {
				time.Sleep(time.Duration(i)*time.Second/time.Duration(2*qps) - time.Since(start))
				wg.Go(func() {
					if r.Call("A", nil, ann) == nil && time.Since(start) < time.Duration(seconds)*time.Second {
						released.Add(1)
					}
				})
			}
			wg.Wait()
			check.Between(t, "released", int(released.Load()), qps*seconds*99/100, qps*seconds)
		})
	}
}
