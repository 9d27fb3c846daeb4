package main

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/spillway-go/spillway/rules"
)

// Limits that the benchmarks never reach, so that admitted cases admit every call.
const (
	ampleQPS         = 1e9
	ampleConcurrency = 1000
)

// A job is what a case asks of every contender.
type job struct {
	name string

	qps         float64         // 0 for no rate limit
	algorithm   rules.Algorithm // counts the rate, where there is a choice
	copies      int             // if set, the rate is this many rules, with different limits
	tenants     int             // if set, it is a rule for each of this many tenants, where there is a choice
	mayWait     bool            // the limits allow waiting, where there is a choice
	concurrency int             // 0 for no concurrency limit
	breaker     bool            // a breaker that opens at 50% errors in 10 s
	resources   int             // calls go round this many resources, each with these rules; 0 is 1
	keys        int             // if set, the rule counts for each user, and calls go round this many
	inContext   bool            // the user is in the call's context, where there is a choice
	pattern     bool            // the rule's resource is a pattern, where there is a choice
	wrapped     bool            // the work is a function that the library calls

	goroutines int  // 0 is one for each processor
	queued     bool // calls give way to others while they are in flight, so that most must wait
	blocked    bool // the calls are to be blocked: see prime
}

var jobs = []job{
	{name: "no rule"},
	{name: "QPS", qps: ampleQPS},
	{name: "concurrency", concurrency: ampleConcurrency},
	{name: "breaker", breaker: true},
	{name: "all three", qps: ampleQPS, concurrency: ampleConcurrency, breaker: true},
	{name: "blocked", qps: 1, blocked: true},
	{name: "blocked, concurrency", concurrency: 1, blocked: true},
	{name: "blocked, breaker", breaker: true, blocked: true},
	{name: "token bucket", qps: ampleQPS, algorithm: rules.TokenBucket},
	{name: "leaky bucket", qps: ampleQPS, algorithm: rules.LeakyBucket},
	{name: "fixed window", qps: ampleQPS, algorithm: rules.FixedWindow},
	{name: "QPS, free to wait", qps: ampleQPS, mayWait: true},
	{name: "concurrency, queued", concurrency: 8, mayWait: true, queued: true, goroutines: 64},
	{name: "all three, 64 goroutines", qps: ampleQPS, concurrency: ampleConcurrency, breaker: true, goroutines: 64},
	{name: "QPS, 50 rules", qps: ampleQPS, copies: 50},
	{name: "QPS, 50 tenants", qps: ampleQPS, tenants: 50},
	{name: "QPS, 500 tenants", qps: ampleQPS, tenants: 500},
	{name: "all three, Do", qps: ampleQPS, concurrency: ampleConcurrency, breaker: true, wrapped: true},
	{name: "QPS, 10,000 resources", qps: ampleQPS, resources: 10_000},
	{name: "QPS, by pattern", qps: ampleQPS, pattern: true},
	{name: "per key, token bucket", qps: ampleQPS, algorithm: rules.TokenBucket, keys: 10_000},
	{name: "per key, from context", qps: ampleQPS, algorithm: rules.TokenBucket, keys: 10_000, inContext: true},
	{name: "per key, sliding", qps: ampleQPS, keys: 10_000},
	{name: "per key, leaky", qps: ampleQPS, algorithm: rules.LeakyBucket, keys: 10_000},
	{name: "per key, fixed", qps: ampleQPS, algorithm: rules.FixedWindow, keys: 10_000},
	{name: "per key, a million", qps: ampleQPS, algorithm: rules.FixedWindow, keys: 1_000_000},
	{name: "per key, breaker", breaker: true, keys: 10_000},
	{name: "per key, concurrency", concurrency: ampleConcurrency, keys: 10_000},
	{name: "per key, blocked", qps: 1, algorithm: rules.TokenBucket, keys: 1000, blocked: true},
}

// The settings of every breaker.
const (
	breakerRatio    = 0.5
	breakerMinCalls = 20
	breakerWindow   = 10 * time.Second
	breakerOpenFor  = time.Hour
)

func (j job) wait() time.Duration {
	if j.mayWait {
		return time.Minute
	}
	return 0
}

func (j job) resourceNames() []string {
	names := make([]string, max(j.resources, 1))
	for i := range names {
		names[i] = "GET /" + j.name + "/" + strconv.Itoa(i)
	}
	return names
}

func users(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = user(i)
	}
	return list
}

func user(i int) string { return "user-" + strconv.Itoa(i) }

// inTurn returns a loop whose calls go round some keys or resources.
func inTurn(count int, call func(i int) bool) loop {
	return func(n int) (admitted int) {
		next := rand.IntN(count)
		for range n {
			next++
			if next == count {
				next = 0
			}
			if call(next) {
				admitted++
			}
		}
		return admitted
	}
}

// expects reports whether the job is done right if so many calls are admitted.
func (j job) expects(admitted, calls int) bool {
	if j.blocked {
		return admitted <= calls/100+2*j.keys
	}
	return admitted == calls
}

// A loop makes n calls with no work in them, and returns how many were admitted.
type loop func(n int) (admitted int)

// A contender is a library under test.
type contender struct {
	name string
	// setUp returns a loop that does the job, or nil if the library has no part
	// that comes near it.
	setUp func(job) loop
}

var contenders = []contender{
	{"Spillway", spillwayLoop},
	{"sentinel-golang", sentinelLoop},
	{"x/time/rate", rateLoop},
	{"gobreaker", gobreakerLoop},
	{"failsafe-go", failsafeLoop},
	{"go-limiter", goLimiterLoop},
}

// prime brings a blocked job's rule to its limit: by a call that never exits, or
// by failed calls. A rate of 1 a second needs no help.
func (j job) prime(hold, fail func()) {
	switch {
	case !j.blocked:
	case j.concurrency > 0:
		hold()
	case j.breaker:
		for range breakerMinCalls {
			fail()
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
