package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A cost is what one call takes.
type cost struct {
	nanos, allocs float64
}

// inParallel shares n calls between the job's goroutines.
func (j job) inParallel(run loop, n int) (admitted int) {
	return shareOut(run, n, cmp.Or(j.goroutines, runtime.GOMAXPROCS(0)))
}

func shareOut(run loop, n, workers int) (admitted int) {
	var total atomic.Int64
	var wg sync.WaitGroup
	for i := range workers {
		wg.Go(func() { total.Add(int64(run((n + i) / workers))) })
	}
	wg.Wait()
	return int(total.Load())
}

// timeLoop measures a run that takes about the given time, after one to warm up.
func timeLoop(j job, run loop, length time.Duration) cost {
	warmUp := max(100_000, 2*j.keys)
	start := time.Now()
	j.inParallel(run, warmUp)
	n := int(time.Duration(warmUp) * length / time.Since(start))

	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start = time.Now()
	admitted := j.inParallel(run, n)
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)

	if !j.expects(admitted, n) {
		panic(fmt.Sprintf("%s: admitted %d of %d calls", j.name, admitted, n))
	}
	return cost{float64(elapsed) / float64(n), float64(after.Mallocs-before.Mallocs) / float64(n)}
}

// race returns each contender's median cost for a job, or zero if it sits out.
// They take turns, so that a change in the machine's speed hits all alike.
func race(j job, rounds int, length time.Duration) []cost {
	runs := make([][]cost, len(contenders))
	for range rounds {
		for i, c := range contenders {
			// What an earlier run left on the heap would slow the collector for this one.
			loadSentinel(job{}, nil)
			if run := c.setUp(j); run != nil {
				runs[i] = append(runs[i], timeLoop(j, run, length))
			}
		}
	}
	medians := make([]cost, len(contenders))
	for i, costs := range runs {
		if len(costs) > 0 {
			medians[i] = median(costs)
		}
	}
	return medians
}

func median(costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.nanos, b.nanos) })
	return costs[len(costs)/2]
}
