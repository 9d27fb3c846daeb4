//go:build !race

package spillway_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"
)

func TestAutoKeysCannotFillTheHeap(t *testing.T) {
	const keys = 50_000
	for _, atOnce := range []int{1, 10} {
		bubble(t, strconv.Itoa(atOnce)+" at once", func(t *testing.T) {
			d := newDoor(t, "per: user")
			before := liveHeap()
			for i := range keys {
				for range 10 / atOnce {
					held := d.hold("A", atOnce, atOnce, user(i))
					time.Sleep(100 * time.Microsecond / time.Duration(10/atOnce))
					exitAll(held)
				}
			}
			between(t, "growth of the heap", liveHeap()-before, 0, 20<<20)
			runtime.KeepAlive(d)
		})
	}
	bubble(t, "with a call in flight", func(t *testing.T) {
		cost := func(document string) int64 {
			r, before := newRig(t, document), liveHeap()
			for i := range keys {
				defer exitAll(r.hold("A", 1, 1, user(i)))
			}
			return (liveHeap() - before) / keys
		}
		fixed := cost(flowRule("per: user, concurrency: 10"))
		between(t, "bytes for a key and its call", cost(autoRule("per: user")), 0, fixed+50)
	})
}
