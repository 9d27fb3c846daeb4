package main

import (
	"fmt"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/redistest"
)

// BenchmarkRedis runs the cases in Redis one by one, for profiling.
func BenchmarkRedis(b *testing.B) {
	for _, j := range redisJobs {
		for name, setUp := range map[string]func(redisJob, string) (loop, func()){"Spillway": spillwayOnRedis, "redis_rate": redisRateOnRedis} {
			b.Run(fmt.Sprint(j.name, "/", j.goroutines, "/", name), func(b *testing.B) {
				server := must(redistest.Start("redis-server"))
				defer server.Stop()
				run, stop := setUp(j, server.Addr)
				defer stop()
				b.ReportAllocs()
				b.ResetTimer()
				shareOut(run, b.N, j.goroutines)
				b.StopTimer() // before the server is stopped
			})
		}
	}
}
