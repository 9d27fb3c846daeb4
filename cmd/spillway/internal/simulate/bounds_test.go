package simulate

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

func TestOrderHoldsOnlySoMuch(t *testing.T) {
	var emitted []time.Duration
	o := order{emit: func(c *call) { emitted = append(emitted, c.at) }}
	add := func(n int, second time.Duration) {
		for range n {
			o.add(&call{at: second * time.Second, logged: second * time.Second, size: heldBytes / 4}, false)
		}
	}
	add(1, 1e9) // a wild time must not make the rest late
	add(10, 100)
	add(1, 99)
	add(1, 1)
	if len(emitted) != 4 {
		t.Errorf("%d of 12 calls have left, with room for twice 4", len(emitted))
	}
	o.flush()

	const want = "[1m40s 1m40.125s 1m40.25s 1m40.375s 1m40.5s 1m40.5625s 1m40.625s 1m40.6875s 1m40.75s 1m40.833333334s 1m40.916666668s 277777h46m40.000000002s]"
	if got := fmt.Sprint(emitted); got != want || o.late != 1 || o.tooLate != 1 {
		t.Errorf("got %s with %d late and %d too late, want %s with one of each", got, o.late, o.tooLate, want)
	}
}

func TestSpreadingKeepsCallsInTheirSecond(t *testing.T) {
	o := order{drift: time.Second/3 - 10, emit: func(c *call) {
		if c.at.Truncate(time.Second) != c.logged {
			t.Fatalf("a call of %v came at %v", c.logged, c.at)
		}
	}}
	for second, calls := range append(slices.Repeat([]int{3}, 10), 70_001, 1) {
		for range calls {
			at := time.Duration(second) * time.Second
			o.add(&call{at: at, logged: at}, false)
		}
	}
	o.flush()
}

func TestDistinctEstimatesPastItsBound(t *testing.T) {
	d := distinct{most: roughKeys}
	for i := range 100_000 {
		if i == roughKeys && (d.count() != roughKeys || d.estimated()) {
			t.Errorf("got %d of %d", d.count(), roughKeys)
		}
		d.add(xxhash.Sum64String(fmt.Sprint(i)))
		d.add(xxhash.Sum64String(fmt.Sprint(i / 2)))
	}
	if math.Abs(float64(d.count())/100_000-1) > 0.06 || !d.estimated() || len(d.sample) > roughKeys {
		t.Errorf("got %d from a sample of %d", d.count(), len(d.sample))
	}
}

func TestCrowdedPeriodKeepsItsBusyKeys(t *testing.T) {
	var p period
	var h histogram
	for key := range uint64(maxCounters + 1000) {
		if p.add(key+1, &h, 1); key%1000 == 0 {
			p.add(0, &h, 1)
		}
	}
	if len(p.counters) > maxCounters || !p.crowded {
		t.Errorf("%d counters", len(p.counters))
	}
	p.moveTo(chain.Never)
	if got, want := h.rates(), (Rates{1, 1, maxCounters/1000 + 1}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
