//go:build !race

// The race detector makes millions of calls too slow, so `make test` runs these
// without it.

package spillway_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestKeysCannotFillTheHeap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("name: keyed, rate: 5/min, per: user, max_keys: 10000, show_keys: true"))
		before, hot := liveHeap(), 0
		for i := range 2_000_000 {
			r.offer("A", 1, nil, entry.Attr("user", strconv.Itoa(i)))
			if i%100 == 99 {
				hot += r.offer("A", 1, nil, user("hot"))
			}
		}
		long := strings.Repeat("x", 64<<10)
		for i := range 10_000 {
			r.offer("A", 1, nil, entry.Attr("user", long+strconv.Itoa(i)))
		}
		equal(t, "calls of the hot key that passed", hot, 5)
		equal(t, "Keys", r.rule("keyed").Keys, 10_000)
		between(t, "growth of the heap", liveHeap()-before, 0, 32<<20)
		runtime.KeepAlive(r)
	})
}

func TestNamesUnderAPatternCannotFillTheHeap(t *testing.T) {
	for _, document := range []string{
		"flow: [{resource: '*', rate: 1/min}]",
		"flow: [{resource: '*', concurrency: 1}]",
		"degrade: [{resource: '*', error_count: 1}]",
		"degrade: [{resource: '*', error_ratio: 50%, min_calls: 2}]",
	} {
		bubble(t, document, func(t *testing.T) {
			// Unlike newRig's, this Guard's events and log are not kept.
			r := &rig{t: t, Guard: spillway.New(spillway.WithLogger(zap.NewNop()))}
			r.load(document)
			long := strings.Repeat("x", 32<<10)
			before := liveHeap()
			r.offer("first", 2, errBoom)
			held, _ := r.Entry(t.Context(), "first")
			defer held.Exit()
			for i := range 500_000 {
				name := strconv.Itoa(i)
				if i%100 == 0 {
					name = long + name
				}
				if r.call(name, errBoom) != nil {
					t.Fatalf("name %d had no state of its own", i)
				}
			}
			between(t, "growth of the heap", liveHeap()-before, 0, 64<<20)
			r.blocks("first")
		})
	}
}
