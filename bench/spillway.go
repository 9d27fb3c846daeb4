package main

import (
	"context"
	"errors"
	"math/rand/v2"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/rules"
)

var errFailed = errors.New("failed")

func spillwayRules(j job, names []string) (set rules.Set) {
	for _, name := range names {
		if j.qps > 0 {
			rule := rules.Flow{Resource: name, Limit: rules.QPS(j.qps)}
			if j.bucket {
				rule.Algorithm = rules.TokenBucket
			}
			set.Flow = append(set.Flow, rule)
		}
		if j.concurrency > 0 {
			set.Flow = append(set.Flow, rules.Flow{Resource: name, Limit: rules.Concurrency(j.concurrency)})
		}
		if j.breaker {
			set.Degrade = append(set.Degrade, rules.Degrade{
				Resource: name, ErrorRatio: breakerRatio, MinCalls: breakerMinCalls,
				Window: breakerWindow, OpenFor: breakerOpenFor,
			})
		}
	}
	return set
}

func newGuard(set rules.Set) *spillway.Guard {
	guard := spillway.New(spillway.WithLogger(zap.NewNop()))
	return must(guard, guard.Load(set))
}

func spillwayLoop(j job) loop {
	ctx, names := context.Background(), j.resourceNames()
	guard := newGuard(spillwayRules(j, names))
	j.prime(
		func() { must(guard.Entry(ctx, names[0])) },
		func() {
			e := must(guard.Entry(ctx, names[0]))
			e.Fail(errFailed)
			e.Exit()
		},
	)

	if j.wrapped {
		return func(n int) (admitted int) {
			for range n {
				one, _ := spillway.Do(ctx, guard, names[0], func(context.Context) (int, error) { return 1, nil }, nil)
				admitted += one
			}
			return admitted
		}
	}
	return func(n int) (admitted int) {
		next := rand.IntN(len(names))
		for range n {
			if next++; next == len(names) {
				next = 0
			}
			if e, err := guard.Entry(ctx, names[next]); err == nil {
				e.Exit()
				admitted++
			}
		}
		return admitted
	}
}
