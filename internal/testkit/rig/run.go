package rig

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// Bubble runs a subtest on a fake clock.
func Bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// PlainAndKeyed runs a subtest twice on a fake clock: more is nothing, and then a field
// that makes a rule keep its state in a table of keys.
func PlainAndKeyed(t *testing.T, name string, test func(t *testing.T, more string)) {
	t.Helper()
	for _, more := range []string{"", ", per: user"} {
		Bubble(t, name+more, func(t *testing.T) { test(t, more) })
	}
}

// EachRate runs a subtest with the fields of a rule for one call a second, under each
// algorithm, plain and keyed.
func EachRate(t *testing.T, test func(t *testing.T, rule string)) {
	t.Helper()
	for _, rule := range []string{
		"qps: 1",
		"qps: 1, algorithm: fixed-window",
		"qps: 1, algorithm: token-bucket",
		"qps: 1, algorithm: leaky-bucket",
	} {
		PlainAndKeyed(t, rule, func(t *testing.T, more string) { test(t, rule+more) })
	}
}

// Together runs f on n goroutines, each with its own i, and adds up the results.
func Together(n int, f func(i int) int) int {
	var sum atomic.Int64
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { sum.Add(int64(f(i))) })
	}
	wg.Wait()
	return int(sum.Load())
}

// Meanwhile repeats f on n goroutines until the returned function is called.
func Meanwhile(n int, f func()) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			for !stopped.Load() {
				f()
				runtime.Gosched()
			}
		})
	}
	return func() {
		stopped.Store(true)
		wg.Wait()
	}
}

// LiveHeap returns the bytes of the heap that are still in use.
func LiveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool keeps an earlier test's Guard through the first
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
