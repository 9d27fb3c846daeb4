package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

// idleBytes returns the heap that a contender keeps for each resource of a job,
// once each has been called. It includes the resource's name.
func idleBytes(j job, setUp func(job) loop) float64 {
	loadSentinel(job{}, nil)
	before := liveHeap()
	run := setUp(j)
	run(j.resources)
	after := liveHeap()
	runtime.KeepAlive(run)
	return float64(after-before) / float64(j.resources)
}

const fewestKeys, mostKeys = 100_000, 1_000_000

// keyBytes returns the most heap for each key, at some fifty sizes between the fewest
// and the most keys. use makes one call with a new key.
func keyBytes(use func(key string)) (worst float64) {
	before := liveHeap()
	for n, next := 1, fewestKeys; n <= mostKeys; n++ {
		use(user(n))
		if n == next {
			worst, next = max(worst, float64(liveHeap()-before)/float64(n)), min(n+n/20, mostKeys)
		}
	}
	runtime.KeepAlive(use)
	return worst
}

// keyedRules are the rules whose keys are measured. None lets a key become idle.
var keyedRules = []struct{ name, document string }{
	{"token bucket", "flow: [{resource: A, per: user, rate: 5/day, burst: 5}]"},
	{"leaky bucket", "flow: [{resource: A, per: user, rate: 5/day, algorithm: leaky-bucket}]"},
	{"sliding window", "flow: [{resource: A, per: user, rate: 5/day}]"},
	{"fixed window", "flow: [{resource: A, per: user, rate: 5/365d, algorithm: fixed-window}]"},
	{"breaker", "degrade: [{resource: A, per: user, error_ratio: 50%, window: 1d}]"},
}

func spillwayKeys(document string) func(key string) {
	guard := newGuard(must(rules.Parse([]byte(document))))
	return func(key string) { exit(guard.Entry(context.Background(), "A", entry.Attr("user", key))) }
}

func sentinelKeys() func(key string) {
	loadSentinel(job{qps: 5, keys: mostKeys}, []string{"A"})
	return func(key string) { exitSentinel(sentinel.Entry("A", sentinel.WithArgs(key))) }
}

func goLimiterKeys() func(key string) {
	store := newGoLimiter(5)
	return func(key string) {
		_, _, _, ok, err := store.Take(context.Background(), key)
		must(ok, err)
	}
}

// slowestNewKey returns the longest of the calls that fill a table, and then go on
// with as many new keys again. The collector is off, since its pauses would hide
// those of the table.
func slowestNewKey() (slowest time.Duration) {
	use, keys := spillwayKeys(keyedRules[0].document), users(2*mostKeys)
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, key := range keys {
		start := time.Now()
		use(key)
		slowest = max(slowest, time.Since(start))
	}
	return slowest
}

// floodBytes returns the heap that is left by calls to half a million resources, one
// in a hundred with a name of 32 KiB, under a rule for all of them.
func floodBytes(document string) float64 {
	long := strings.Repeat("x", 32<<10)
	before := liveHeap()
	guard := newGuard(must(rules.Parse([]byte(document))))
	for i := range 500_000 {
		name := strconv.Itoa(i)
		if i%100 == 0 {
			name = long + name
		}
		must(guard.Entry(context.Background(), name)).Exit()
	}
	defer runtime.KeepAlive(guard)
	return float64(liveHeap() - before)
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
