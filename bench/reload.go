package main

import (
	"runtime"
	"slices"
	"time"

	"github.com/alibaba/sentinel-golang/core/flow"

	"github.com/spillway-go/spillway/rules"
)

// A loader replaces all rules with one QPS rule for each name. The first rule
// has the given limit, and the others never change. What it returns does the
// loading, so that building the rules is not timed.
type loader func(firstLimit float64) (load func())

func spillwayLoader(names []string) loader {
	guard := newGuard(rules.Set{})
	return func(firstLimit float64) func() {
		set := spillwayRules(job{qps: ampleQPS}, names)
		set.Flow[0].Limit = rules.QPS(firstLimit)
		return func() { must(guard, guard.Load(set)) }
	}
}

// patternLoader gives a quarter of the rules each a prefix, a suffix, a regular
// expression and an exact name.
func patternLoader(names []string) loader {
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = [...]string{name + "/*", "*" + name, "regex:" + name + "/[0-9]+", name}[i%4]
	}
	return spillwayLoader(patterns)
}

func sentinelLoader(names []string) loader {
	loadSentinel(job{}, nil)
	return func(firstLimit float64) func() {
		list := make([]*flow.Rule, len(names))
		for i, name := range names {
			list[i] = &flow.Rule{Resource: name, Threshold: ampleQPS}
		}
		list[0].Threshold = firstLimit
		return func() { must(flow.LoadRules(list)) }
	}
}

// timeLoads returns the median microseconds for a first load of n rules, and for
// a second that changes one of them.
func timeLoads(newLoader func(names []string) loader, n, rounds int) (first, change float64) {
	names := job{resources: n}.resourceNames()
	var times [2][]float64
	for range rounds {
		prepare := newLoader(names)
		for i := range times {
			load := prepare(float64(i + 1))
			runtime.GC()
			start := time.Now()
			load()
			times[i] = append(times[i], float64(time.Since(start).Microseconds()))
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	return times[0][rounds/2], times[1][rounds/2]
}
