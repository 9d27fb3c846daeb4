package main

import (
	"sync"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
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
	must(hotspot.LoadRules(nil))
	stat.ResetResourceNodeMap()

	if j.keys > 0 || j.tenants > 0 {
		// A table with too little room would have it evict on every call.
		rule := &hotspot.Rule{Resource: names[0], MetricType: hotspot.QPS, Threshold: int64(j.qps), DurationInSec: 1, ParamsMaxCapacity: int64(2 * max(j.keys, j.tenants))}
		rule.SpecificItems = make(map[any]int64)
		for i := range j.tenants {
			rule.SpecificItems[user(i)] = int64(j.qps) - int64(i)
		}
		if j.concurrency > 0 {
			rule.MetricType, rule.Threshold = hotspot.Concurrency, int64(j.concurrency)
		}
		must(isolation.LoadRules(nil))
		must(hotspot.LoadRules([]*hotspot.Rule{rule}))
		return
	}
	var (
		flows    []*flow.Rule
		pools    []*isolation.Rule
		breakers []*circuitbreaker.Rule
	)
	for _, name := range names {
		for i := 0; j.qps > 0 && i < max(j.copies, 1); i++ {
			flows = append(flows, &flow.Rule{Resource: name, Threshold: j.qps - float64(i)})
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
	if j.queued {
		return nil
	}
	if j.breaker { // it has no keys for these, so each gets a resource
		j.resources, j.keys = max(j.resources, j.keys), 0
	}
	names := j.resourceNames()
	loadSentinel(j, names)
	j.prime(
		func() { enterSentinel(names[0]) },
		func() { enterSentinel(names[0]).Exit(base.WithError(errFailed)) },
	)

	if keys := users(max(j.keys, j.tenants)); len(keys) > 0 {
		return inTurn(len(keys), func(i int) bool { return exitSentinel(sentinel.Entry(names[0], sentinel.WithArgs(keys[i]))) })
	}
	return inTurn(len(names), func(i int) bool { return exitSentinel(sentinel.Entry(names[i])) })
}

func exitSentinel(e *base.SentinelEntry, block *base.BlockError) (admitted bool) {
	if block == nil {
		e.Exit()
	}
	return block == nil
}
