package stat

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestHistoryIsAsTheModel(t *testing.T) {
	const width = 5 * time.Second
	origin := time.Unix(1000, 0)
	gaps := []time.Duration{time.Second, time.Second, 7 * time.Second, 7 * time.Second, 20 * time.Second}
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 3))
		var w window
		var now time.Duration
		var stripe uint32
		model := map[time.Duration][3]int64{}
		for range 400 {
			now += time.Duration(rng.Int64N(int64(gaps[rng.IntN(len(gaps))])))
			if rng.IntN(60) == 0 {
				now += time.Duration(280+rng.IntN(40)) * time.Second
			}
			counts := model[now.Truncate(width)]
			switch rng.IntN(4) {
			case 0:
				w.Pass(now, &stripe)
				counts[0]++
			case 1:
				w.Block(now, &stripe)
				counts[1]++
			case 2:
				w.Fail(now, stripe)
				counts[2]++
			}
			model[now.Truncate(width)] = counts

			var want []Step
			for start := max(now.Truncate(width)-59*width, 0); start <= now; start += width {
				c := model[start]
				want = append(want, Step{Start: origin.Add(start), Length: min(now-start, width), Passed: c[0], Blocked: c[1], Failed: c[2]})
			}
			if got := w.History(origin, now); !slices.Equal(got, want) {
				t.Fatalf("seed %d at %v:\ngot  %v\nwant %v", seed, now, got, want)
			}
		}
	}
}

func TestHistoryRoundsOnlyLargeCounts(t *testing.T) {
	for _, calls := range []int64{2047, 2049, 4095, 4096, 4097, 8191, 123_457, 1<<20 - 1} {
		var w window
		var stripe uint32
		for range calls {
			w.Block(0, &stripe)
		}
		w.Block(time.Minute, &stripe)
		got := w.History(time.Time{}, time.Minute)[0].Blocked
		if calls <= 4096 && got != calls || math.Abs(float64(got-calls)) > 0.00025*float64(calls) {
			t.Errorf("%d calls are remembered as %d", calls, got)
		}
	}
}
