package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/system"
	"github.com/alibaba/sentinel-golang/logging"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/rules"
)

type middleware func(http.Handler) http.Handler

type protection struct {
	name string
	wrap middleware
}

var protections = []protection{
	{"None", func(next http.Handler) http.Handler { return next }},
	{"sentinel-golang, CPU 90", withSentinel(system.NoAdaptive, time.Second)},
	{"sentinel-golang, CPU 90, BBR", withSentinel(system.BBR, time.Second)},
	{"sentinel-golang, CPU 90, read every 100 ms", withSentinel(system.NoAdaptive, 100*time.Millisecond)},
	withSpillway("cpu: 90%"),
	withSpillway("scheduler_delay: 20ms"),
	withSpillway("cpu: 90%, scheduler_delay: 20ms"),
}

func withSpillway(fields string) protection {
	return protection{"Spillway, `" + fields + "`", func(next http.Handler) http.Handler {
		guard := spillway.New()
		check(guard.Load(must(rules.Parse([]byte("system: [{" + fields + "}]")))))
		return spillhttp.Middleware(guard)(next)
	}}
}

// withSentinel sets the threshold on the scale of sentinel-golang's reading, which is 100
// for each busy core, though its rule is documented as going up to 1.
func withSentinel(strategy system.AdaptiveStrategy, readEvery time.Duration) middleware {
	return func(next http.Handler) http.Handler {
		logging.ResetGlobalLoggerLevel(logging.ErrorLevel)
		conf := config.NewDefaultConfig()
		conf.Sentinel.Log.Logger = logging.NewConsoleLogger()
		conf.Sentinel.Log.Metric.FlushIntervalSec = 0
		conf.Sentinel.Stat.System = config.SystemStatConfig{CollectCpuIntervalMs: uint32(readEvery.Milliseconds())}
		check(sentinel.InitWithConfig(conf))

		// Loading refuses a threshold above 1, but keeps the pointer.
		rule := &system.Rule{MetricType: system.CpuUsage, TriggerCount: 0.9, Strategy: strategy}
		must(system.LoadRules([]*system.Rule{rule}))
		rule.TriggerCount *= 100

		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			e, block := sentinel.Entry("GET /", sentinel.WithTrafficType(base.Inbound))
			if block != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			defer e.Exit()
			next.ServeHTTP(w, r)
		})
	}
}

// serve prints its URL, and serves until its standard input ends.
func serve(p protection, rounds int) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%x\n", hash(rounds)) })
	handler, listener := p.wrap(mux), must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { check(http.Serve(listener, handler)) }()
	fmt.Println("http://" + listener.Addr().String())
	must(io.Copy(io.Discard, os.Stdin))
}

func hash(rounds int) (sum [sha256.Size]byte) {
	for range rounds {
		sum = sha256.Sum256(sum[:])
	}
	return sum
}

// roundsFor returns the number of hashes that takes the given time.
func roundsFor(work time.Duration) int {
	const trial = 10_000
	fastest := time.Hour
	for range 50 {
		start := time.Now()
		hash(trial)
		fastest = min(fastest, time.Since(start))
	}
	return int(trial * work / fastest)
}
