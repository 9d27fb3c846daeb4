package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow/cluster"
	"github.com/spillway-go/spillway/internal/testkit/redistest"
	"github.com/spillway-go/spillway/rules"
)

// A redisJob is a limit that is counted in one Redis node.
type redisJob struct {
	name             string
	goroutines, keys int
	algorithm        rules.Algorithm
	blocked          bool
}

var redisJobs = []redisJob{
	{name: "one key", goroutines: 64, keys: 1, algorithm: rules.TokenBucket},
	{name: "one key, sliding", goroutines: 64, keys: 1, algorithm: rules.SlidingWindow},
	{name: "10,000 keys", goroutines: 64, keys: 10_000, algorithm: rules.TokenBucket},
	{name: "10,000 keys, sliding", goroutines: 64, keys: 10_000, algorithm: rules.SlidingWindow},
	{name: "blocked", goroutines: 64, keys: 1, algorithm: rules.TokenBucket, blocked: true},
	{name: "one key", goroutines: 1, keys: 1, algorithm: rules.TokenBucket},
}

// limit returns the job's permits an hour. The ample one leaves every key a state.
func (j redisJob) limit() int {
	if j.blocked {
		return 1
	}
	return 1e9 / j.keys
}

func spillwayOnRedis(j redisJob, addr string) (run loop, stop func()) {
	store := must(cluster.Open("redis://"+addr, cluster.WithTimeout(time.Second)))
	guard := spillway.New(spillway.WithLogger(zap.NewNop()), spillway.WithStore(store))
	must(guard, guard.Load(rules.Set{Flow: []rules.Flow{{
		Resource: "A", Per: []string{"user"}, Limit: rules.Rate(float64(j.limit()), time.Hour), Algorithm: j.algorithm, Cluster: true,
	}}}))
	keys := users(j.keys)
	return inTurn(j.keys, func(i int) bool { return exit(guard.Entry(context.Background(), "A", entry.Attr("user", keys[i]))) }),
		func() {
			if status := guard.Store(); !status.Since.IsZero() {
				panic(fmt.Sprint("some calls were decided without Redis: ", status.Err))
			}
			store.Close()
		}
}

func redisRateOnRedis(j redisJob, addr string) (run loop, stop func()) {
	client := redis.NewClient(&redis.Options{Addr: addr})
	limiter, limit, keys := redis_rate.NewLimiter(client), redis_rate.PerHour(j.limit()), users(j.keys)
	return inTurn(j.keys, func(i int) bool { return must(limiter.Allow(context.Background(), keys[i], limit)).Allowed > 0 }),
		func() { must(client, client.Close()) }
}

// timeOnRedis returns the nanoseconds for each call, on a new server.
func timeOnRedis(j redisJob, setUp func(redisJob, string) (loop, func()), length time.Duration) float64 {
	server := must(redistest.Start("redis-server"))
	defer server.Stop()
	run, stop := setUp(j, server.Addr)
	defer stop()

	measure := func(length time.Duration) float64 {
		const stint = 50
		var calls, admitted atomic.Int64
		var wg sync.WaitGroup
		start := time.Now()
		for range j.goroutines {
			wg.Go(func() {
				for time.Since(start) < length {
					admitted.Add(int64(run(stint)))
					calls.Add(stint)
				}
			})
		}
		wg.Wait()
		if !(job{blocked: j.blocked}).expects(int(admitted.Load()), int(calls.Load())) {
			panic(fmt.Sprintf("%s: admitted %d of %d calls", j.name, admitted.Load(), calls.Load()))
		}
		return float64(time.Since(start)) / float64(calls.Load())
	}
	measure(length / 2)
	return measure(length)
}

func printRedis(rounds int, length time.Duration) {
	runtime.GOMAXPROCS(2)
	fmt.Println("\n| In Redis | Goroutines | Spillway | redis_rate |\n|---|---|---|---|")
	for _, j := range redisJobs {
		var ours, theirs []float64
		for range 2*rounds + 1 { // a round trip on loopback varies more than a call
			ours = append(ours, timeOnRedis(j, spillwayOnRedis, length))
			theirs = append(theirs, timeOnRedis(j, redisRateOnRedis, length))
		}
		slices.Sort(ours)
		slices.Sort(theirs)
		a, b := ours[rounds], theirs[rounds]
		fmt.Printf("| %s | %d | %.2f µs | %.1f µs, %.1fx |\n", j.name, j.goroutines, a/1000, b/1000, b/a)
	}
}
