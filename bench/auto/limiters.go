package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/spillway-go/spillway"
	sim "github.com/spillway-go/spillway/internal/testkit/servicesim"
	"github.com/spillway-go/spillway/rules"
)

// A contender takes a service through some phases.
type contender func(t *testing.T, s sim.Service, seed uint64, phases []sim.Phase) []sim.Result

// inBubble gives a limiter that reads the clock a virtual one.
func inBubble(setUp func(*testing.T) sim.Limiter) contender {
	return func(t *testing.T, s sim.Service, seed uint64, phases []sim.Phase) (results []sim.Result) {
		t.Helper()
		synctest.Test(t, func(t *testing.T) { results = s.Run(setUp(t), seed, phases...) })
		return results
	}
}

type sleeper struct{}

func (sleeper) Sleep(d time.Duration) { time.Sleep(d) }

// ours is a Guard with the rule "concurrency: auto".
var ours = inBubble(func(t *testing.T) sim.Limiter {
	t.Helper()
	guard := spillway.New()
	t.Cleanup(guard.Close)
	if err := guard.Load(rules.Set{Flow: []rules.Flow{{Resource: "service", Limit: rules.AutoConcurrency(0, 0)}}}); err != nil {
		t.Fatal(err)
	}
	return guarded{guard: guard}
})

type guarded struct {
	sleeper
	guard *spillway.Guard
}

var errFailed = errors.New("failed")

func (g guarded) Enter() func(bool) {
	e, err := g.guard.Entry(context.Background(), "service")
	if err != nil {
		return nil
	}
	return func(failed bool) {
		if failed {
			e.Fail(errFailed)
		}
		e.Exit()
	}
}

// peer is failsafe-go's adaptive limiter with its defaults, but for the highest limit: that
// is 200, which would decide the race for a large service.
var peer = inBubble(func(*testing.T) sim.Limiter {
	return failsafe{limiter: adaptivelimiter.NewBuilder[struct{}]().WithLimits(1, 10_000, 20).Build()}
})

type failsafe struct {
	sleeper
	limiter adaptivelimiter.AdaptiveLimiter[struct{}]
}

func (f failsafe) Enter() func(bool) {
	permit, ok := f.limiter.TryAcquirePermit()
	if !ok {
		return nil
	}
	return func(bool) { permit.Record() }
}

// bestFixed knows the service as it is at the end, and runs it under the lowest limit that
// delivers the goodput aimed for.
func bestFixed(_ *testing.T, s sim.Service, seed uint64, phases []sim.Phase) (results []sim.Result) {
	workers := phases[len(phases)-1].Workers
	for limit := workers; limit <= 2*workers+2; limit += 1 + workers/20 {
		results = s.Run(&fixed{free: limit}, seed, phases...)
		if results[len(results)-1].Goodput() >= leastGoodput {
			break
		}
	}
	return results
}

type fixed struct{ free int }

func (f *fixed) Enter() func(bool) {
	if f.free == 0 {
		return nil
	}
	f.free--
	return func(bool) { f.free++ }
}

func (*fixed) Sleep(time.Duration) {}
