//go:build !race

package cost

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestAutoKeysCannotFillTheHeap(t *testing.T) {
	const keys = 50_000
	for _, atOnce := range []int{1, 10} {
		rig.Bubble(t, strconv.Itoa(atOnce)+" at once", func(t *testing.T) {
			r := rig.New(t, rig.AutoRule("per: user"))
			before := rig.LiveHeap()
			for i := range keys {
				for range 10 / atOnce {
					held := r.Hold("A", atOnce, atOnce, rig.User(i))
					time.Sleep(100 * time.Microsecond / time.Duration(10/atOnce))
					rig.ExitAll(held)
				}
			}
			check.Between(t, "growth of the heap", rig.LiveHeap()-before, 0, 20<<20)
			runtime.KeepAlive(r)
		})
	}
	rig.Bubble(t, "with a call in flight", func(t *testing.T) {
		cost := func(document string) int64 {
			r, before := rig.New(t, document), rig.LiveHeap()
			for i := range keys {
				defer rig.ExitAll(r.Hold("A", 1, 1, rig.User(i)))
			}
			return (rig.LiveHeap() - before) / keys
		}
		fixed := cost(rig.FlowRule("per: user, concurrency: 10"))
		check.Between(t, "bytes for a key and its call", cost(rig.AutoRule("per: user")), 0, fixed+50)
	})
}
