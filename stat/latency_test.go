package stat

import (
	"math"
	"sync"
	"testing"
	"time"
)

func histogramOf(w *window, now time.Duration) Histogram {
	_, h, _ := w.Read(now)
	return h
}

func TestHistogramBoundsAreExact(t *testing.T) {
	var w window
	var want Histogram
	var now time.Duration
	record := func(latency time.Duration, count int) {
		now += 3 * time.Second
		call(&w, now, latency)
		want.Counts[count]++
		if got := histogramOf(&w, now+time.Hour); got.Counts != want.Counts {
			t.Fatalf("after a call of %v the counts are %v, want %v", latency, got.Counts, want.Counts)
		}
	}
	bounds := HistogramBounds()
	for i, bound := range bounds {
		record(bound, i)
		record(bound+1, i+1)
		want.Seconds += 2 * bound.Seconds()
	}
	if got := histogramOf(&w, now).Seconds; math.Abs(got-want.Seconds) > want.Seconds/8 {
		t.Errorf("Seconds = %v, want about %v", got, want.Seconds)
	}
	record(-1, 0)
	record(0, 0)
	record(math.MaxInt64, len(bounds))
}

func TestSampledHistogramIsCloseToTheCalls(t *testing.T) {
	var w window
	const calls = 1_000_000
	for i := range calls {
		call(&w, time.Duration(i)*10*time.Microsecond, time.Millisecond<<(2*(i%10/9)))
	}
	h := histogramOf(&w, time.Minute)
	if total, slow := float64(h.Count())/calls, float64(h.Counts[1])/calls; math.Abs(total-1) > 0.005 || math.Abs(slow-0.1) > 0.005 {
		t.Errorf("it counts %v of the calls and %v as slow, want 1 and 0.1", total, slow)
	}
}

func TestHistogramLosesNothingAndNeverFalls(t *testing.T) {
	var w window
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 10_000 {
				w.Time(time.Duration(i)*time.Second, time.Duration(i)*time.Millisecond, 1)
			}
		})
	}
	var last Histogram
	for range 5000 {
		h := histogramOf(&w, 0)
		for i := range h.Counts {
			if h.Counts[i] < last.Counts[i] || h.Seconds < last.Seconds {
				t.Fatalf("it fell from %v to %v", last, h)
			}
		}
		last = h
	}
	wg.Wait()
	if h := histogramOf(&w, 0); h.Count() != 40_000 {
		t.Errorf("Count = %d, want 40000", h.Count())
	}
}
