package main

import (
	"context"
	"runtime"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/sethvargo/go-limiter"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/spillway-go/spillway/rules"
)

// These libraries have no named resources and no statistics. Each does the
// nearest part of a job that it can.

func loopOf(call func() bool) loop {
	return func(n int) (admitted int) {
		for range n {
			if call() {
				admitted++
			}
		}
		return admitted
	}
}

// hasOneState reports whether each kind of rule in the job counts all calls together.
func (j job) hasOneState() bool { return j.resources+j.keys+j.copies+j.tenants == 0 && !j.pattern }

// rateLoop does the jobs that are a rate alone.
func rateLoop(j job) loop {
	if j.qps == 0 || j.breaker || !j.hasOneState() {
		return nil
	}
	return loopOf(rate.NewLimiter(rate.Limit(j.qps), int(j.qps)).Allow)
}

// gobreakerLoop does the breaker of a job, and leaves out its other rules.
func gobreakerLoop(j job) loop {
	if !j.breaker || !j.hasOneState() {
		return nil
	}
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Interval: breakerWindow,
		Timeout:  breakerOpenFor,
		ReadyToTrip: func(c gobreaker.Counts) bool {
			return c.Requests >= breakerMinCalls && float64(c.TotalFailures) >= breakerRatio*float64(c.Requests)
		},
	})
	call := func(result error) bool {
		_, err := breaker.Execute(func() (struct{}, error) { return struct{}{}, result })
		return err == nil
	}
	j.prime(nil, func() { call(errFailed) })
	return loopOf(func() bool { return call(nil) })
}

// failsafeLoop uses a lone policy through its permits, which is failsafe-go's
// fastest way, and several through an executor.
func failsafeLoop(j job) loop {
	limiter := ratelimiter.NewBursty[struct{}](uint(j.qps), time.Second)
	pool := bulkhead.New[struct{}](uint(j.concurrency))
	breaker := circuitbreaker.NewBuilder[struct{}]().
		WithFailureRateThreshold(breakerRatio, breakerMinCalls, breakerWindow).
		WithDelay(breakerOpenFor).
		Build()
	j.prime(func() { pool.TryAcquirePermit() }, breaker.RecordFailure)

	switch {
	case !j.hasOneState() || j.algorithm == rules.TokenBucket || j.algorithm == rules.LeakyBucket:
		return nil
	case j.queued:
		return loopOf(func() bool {
			err := pool.AcquirePermitWithMaxWait(context.Background(), j.wait())
			runtime.Gosched()
			pool.ReleasePermit()
			return err == nil
		})
	case j.breaker && j.qps > 0:
		executor := failsafe.With[struct{}](breaker, pool, limiter)
		return loopOf(func() bool { return executor.Run(func() error { return nil }) == nil })
	case j.qps > 0:
		return loopOf(limiter.TryAcquirePermit)
	case j.concurrency > 0:
		return loopOf(func() (ok bool) {
			ok = pool.TryAcquirePermit()
			if ok {
				pool.ReleasePermit()
			}
			return ok
		})
	case j.breaker:
		return loopOf(func() (ok bool) {
			ok = breaker.TryAcquirePermit()
			if ok {
				breaker.RecordSuccess()
			}
			return ok
		})
	}
	return nil
}

// goLimiterLoop does the jobs that are a rate for each key.
func goLimiterLoop(j job) loop {
	if j.keys == 0 || j.qps == 0 {
		return nil
	}
	store, keys := newGoLimiter(j.qps), users(j.keys)
	return inTurn(len(keys), func(i int) bool {
		_, _, _, ok, _ := store.Take(context.Background(), keys[i])
		return ok
	})
}

// newGoLimiter returns a store with no sweeper, whose goroutine would keep it alive.
func newGoLimiter(qps float64) limiter.Store {
	return must(memorystore.New(&memorystore.Config{Tokens: uint64(qps), Interval: time.Second, DisablePurge: true}))
}
