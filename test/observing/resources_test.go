package observing

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/stat"
)

func resourceNames(r *rig.Rig) string {
	var names []string
	for _, res := range r.Resources() {
		names = append(names, res.Name)
	}
	return strings.Join(names, " ")
}

func TestResourcesListsAllThatHaveStatistics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.LimitOn("ruled", 2), spillway.WithMaxResources(2))
		check.Equal(t, "names before any call", resourceNames(r), "ruled")

		time.Sleep(time.Minute)
		first := time.Now()
		r.Offer("ruled", 3, rig.ErrBoom)
		for _, name := range []string{"z", "a", "no room", "none either"} {
			e, _ := r.Entry(t.Context(), name)
			time.Sleep(100 * time.Millisecond)
			e.Exit()
		}
		check.Equal(t, "names", resourceNames(r), "a ruled z (other)")

		list := r.Resources()
		for _, res := range list {
			check.Equal(t, "Snapshot of "+res.Name, res.Snapshot, r.Stats(res.Name))
		}
		check.Equal(t, "Since", list[1].Since, first)
		check.Equal(t, "latencies of the pool", list[3].Latency.Counts, [13]uint64{5: 2})
		check.Equal(t, "history of the pool", r.History(spillway.OtherResources)[12].Passed, 2)
		check.Equal(t, "history of all", r.TotalHistory()[12], stat.Step{Start: first, Length: 400 * time.Millisecond, Passed: 6, Blocked: 1, Failed: 2})
	})
}

func TestHistoryShowsWhatNobodyWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.LimitOn("A", 2))
		time.Sleep(time.Hour)
		incident := time.Now()
		r.Offer("A", 5, rig.ErrBoom)
		time.Sleep(4*time.Minute + 57*time.Second)
		r.Offer("A", 1, nil)

		steps := r.History("A")
		check.Equal(t, "steps", len(steps), 60)
		check.Equal(t, "first step", steps[0], stat.Step{Start: incident, Length: 5 * time.Second, Passed: 2, Blocked: 3, Failed: 2})
		check.Equal(t, "last step", steps[59], stat.Step{Start: incident.Add(295 * time.Second), Length: 2 * time.Second, Passed: 1})
		check.Equal(t, "steps of an unknown resource", len(r.History("B")), 0)
	})
}

func TestTotalHistoryAllocatesNothingForEachResource(t *testing.T) {
	r := rig.New(t, "")
	for i := range 1000 {
		r.Offer(strconv.Itoa(i), 1, nil)
	}
	if allocations := testing.AllocsPerRun(5, func() { r.TotalHistory() }); allocations > 30 {
		t.Errorf("%v allocations for 1,000 resources", allocations)
	}
}

func TestHistoryKnowsALongNameAsItIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, long := rig.New(t, ""), strings.Repeat("é#", 300)
		r.Offer(long, 3, nil)
		shown := r.Resources()[0].Name
		check.Equal(t, "by its name", r.History(long)[0].Passed, 3)
		check.Equal(t, "as it is shown", r.History(shown)[0].Passed, 3)
		check.Equal(t, "steps of another name with its hash", len(r.History(shown[2:])), 0)
	})
}

func TestResourceStaysSmallWithItsHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, before := rig.New(t, ""), rig.LiveHeap()
		for range 3 {
			for i := range 10_000 {
				r.Offer("resource-"+strconv.Itoa(i), 1, nil)
			}
			time.Sleep(time.Minute)
		}
		check.Between(t, "bytes for each resource", (rig.LiveHeap()-before)/10_000, 0, 1500)
		runtime.KeepAlive(r)
	})
}

func BenchmarkResources(b *testing.B) {
	guard := spillway.New()
	for i := range 10_000 {
		e, _ := guard.Entry(b.Context(), "resource-"+strconv.Itoa(i))
		e.Exit()
	}
	for b.Loop() {
		guard.Resources()
	}
}
