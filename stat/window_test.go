package stat

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

// call records a call that exits at now.
func call(w *window, now, latency time.Duration) {
	stripe := rand.Uint32()
	if weight := w.Pass(now, &stripe); weight > 0 {
		w.Time(now, latency, weight)
	}
	w.Exit(stripe)
}

func near(got, want time.Duration) bool { return (got - want).Abs() <= want/8 }

func TestQuantilesAreWithinAnEighth(t *testing.T) {
	for latency := time.Microsecond; latency <= 30*time.Minute; latency += latency/37 + 1 {
		var w window
		call(&w, 0, latency)
		if got := w.Snapshot(0).P50; !near(got, latency) {
			t.Fatalf("P50 = %v after one call of %v", got, latency)
		}
	}
}

func TestSamplingDoesNotBendTheQuantiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for name, latencyOf := range map[string]func(i int) time.Duration{
		"exponential":      func(int) time.Duration { return time.Duration(rng.ExpFloat64() * 1e7) },
		"every 16th slow":  func(i int) time.Duration { return time.Millisecond << (8 * (i % 16 / 15)) },
		"every 64th slow":  func(i int) time.Duration { return time.Millisecond << (8 * (i % 64 / 63)) },
		"first calls slow": func(i int) time.Duration { return time.Second >> (8 * min(i/500, 1)) },
	} {
		var w window
		all := make([]time.Duration, 200_000)
		for i := range all {
			all[i] = latencyOf(i)
			call(&w, 0, all[i])
		}
		slices.Sort(all)
		s := w.Snapshot(0)
		if p50, p90, p99 := all[100_000], all[180_000], all[198_000]; !near(s.P50, p50) || !near(s.P90, p90) || !near(s.P99, p99) {
			t.Errorf("%s: quantiles are %v %v %v, want %v %v %v", name, s.P50, s.P90, s.P99, p50, p90, p99)
		}
	}
}

func TestWindowSlidesAsTheModel(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 2))
		var w window
		var times []time.Duration
		var now time.Duration
		for range 300 {
			now += time.Duration(rng.Int64N(int64([]time.Duration{time.Second, time.Second, 12 * time.Second}[rng.IntN(3)])))
			if len(times) == 0 || rng.IntN(2) == 0 {
				call(&w, now, now) // the latency gives away when it was recorded
				times = append(times, now)
			}

			from := now.Truncate(time.Second) - 9*time.Second
			first, _ := slices.BinarySearch(times, from)
			rate := float64(len(times)-first) / max(now-max(from, times[0]), time.Second).Seconds()
			var median time.Duration
			if first, _ := slices.BinarySearch(times, now.Truncate(5*time.Second)-5*time.Second); first < len(times) {
				median = times[(first+len(times)-1)/2]
			}

			s := w.Snapshot(now)
			if math.Abs(s.PassedPerSecond-rate) > 1e-9 || !near(s.P50, median) || w.Idle(now) != (rate == 0) {
				t.Fatalf("seed %d at %v: got %+v, want rate %v and median %v", seed, now, s, rate, median)
			}
		}
	}
}

func TestTotalsAreExactUnderContention(t *testing.T) {
	var w window
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			var stripe uint32
			for i := range 20_000 {
				now := time.Duration(i) * time.Millisecond
				w.Block(now, &stripe)
				w.Pass(now, &stripe)
				if i%2 == 0 {
					w.Fail(now, stripe)
					w.Exit(stripe)
				}
			}
		})
	}
	wg.Wait()
	if got, want := w.Snapshot(time.Hour), (Snapshot{Passed: 160_000, Blocked: 160_000, Failed: 80_000, InFlight: 80_000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
