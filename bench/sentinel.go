package main

import (
	"math/rand/v2"
	"sync"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/isolation"
	"github.com/alibaba/sentinel-golang/core/stat"
	"github.com/alibaba/sentinel-golang/logging"
)

// initSentinel starts sentinel-golang at its cheapest: with no metric log, no
// system collectors, and only errors logged.
var initSentinel = sync.OnceFunc(func() {
	logging.ResetGlobalLoggerLevel(logging.ErrorLevel)
	conf := config.NewDefaultConfig()
	conf.Sentinel.Log.Logger = logging.NewConsoleLogger()
	conf.Sentinel.Log.Metric.FlushIntervalSec = 0
	conf.Sentinel.Stat.System = config.SystemStatConfig{}
	must(conf, sentinel.InitWithConfig(conf))
})

// loadSentinel replaces sentinel-golang's process-wide rules and statistics.
func loadSentinel(j job, names []string) {
	initSentinel()
	must(flow.LoadRules(nil))
	must(circuitbreaker.LoadRules(nil))
	stat.ResetResourceNodeMap()

	var (
		flows    []*flow.Rule
		pools    []*isolation.Rule
		breakers []*circuitbreaker.Rule
	)
	for _, name := range names {
		if j.qps > 0 {
			flows = append(flows, &flow.Rule{Resource: name, Threshold: j.qps})
		}
		if j.concurrency > 0 {
			pools = append(pools, &isolation.Rule{Resource: name, Threshold: uint32(j.concurrency)})
		}
		if j.breaker {
			breakers = append(breakers, &circuitbreaker.Rule{
				Resource: name, Strategy: circuitbreaker.ErrorRatio,
				Threshold: breakerRatio, MinRequestAmount: breakerMinCalls,
				StatIntervalMs: uint32(breakerWindow.Milliseconds()),
				RetryTimeoutMs: uint32(breakerOpenFor.Milliseconds()),
			})
		}
	}
	must(flow.LoadRules(flows))
	must(isolation.LoadRules(pools))
	must(circuitbreaker.LoadRules(breakers))
}

func enterSentinel(name string) *base.SentinelEntry {
	e, block := sentinel.Entry(name)
	if block != nil {
		panic(block)
	}
	return e
}

func sentinelLoop(j job) loop {
	names := j.resourceNames()
	loadSentinel(j, names)
	j.prime(
		func() { enterSentinel(names[0]) },
		func() { enterSentinel(names[0]).Exit(base.WithError(errFailed)) },
	)

	return func(n int) (admitted int) {
		next := rand.IntN(len(names))
		for range n {
			if next++; next == len(names) {
				next = 0
			}
			if e, block := sentinel.Entry(names[next]); block == nil {
				e.Exit()
				admitted++
			}
		}
		return admitted
	}
}
