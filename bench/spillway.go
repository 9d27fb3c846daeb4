package main

import (
	"context"
	"errors"
	"runtime"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

var errFailed = errors.New("failed")

func spillwayRules(j job, names []string) (set rules.Set) {
	var per []string
	if j.keys > 0 {
		per = []string{"user"}
	}
	for _, name := range names {
		if j.pattern {
			name += "*"
		}
		for i := 0; j.qps > 0 && i < max(j.copies, j.tenants, 1); i++ {
			rule := rules.Flow{Resource: name, Per: per, Limit: rules.QPS(j.qps - float64(i)), Algorithm: j.algorithm, Wait: j.wait()}
			if j.algorithm == rules.LeakyBucket {
				rule.Limit = rule.Limit.WithBurst(j.qps) // calls on two processors may come at one instant
			}
			if j.tenants > 0 {
				rule.When = rules.Match{"user": {user(i)}}
			}
			set.Flow = append(set.Flow, rule)
		}
		if j.concurrency > 0 {
			set.Flow = append(set.Flow, rules.Flow{Resource: name, Per: per, Limit: rules.Concurrency(j.concurrency), Wait: j.wait()})
		}
		if j.breaker {
			set.Degrade = append(set.Degrade, rules.Degrade{
				Resource: name, Per: per, ErrorRatio: breakerRatio, MinCalls: breakerMinCalls,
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

	keys := users(max(j.keys, j.tenants))
	switch {
	case j.queued:
		return loopOf(func() bool {
			e, err := guard.Entry(ctx, names[0])
			runtime.Gosched()
			return exit(e, err)
		})
	case j.wrapped:
		return loopOf(func() bool {
			ok, _ := spillway.Do(ctx, guard, names[0], func(context.Context) (bool, error) { return true, nil }, nil)
			return ok
		})
	case j.inContext:
		contexts := make([]context.Context, len(keys))
		for i, key := range keys {
			contexts[i] = entry.NewContext(ctx, entry.Attr("user", key))
		}
		return inTurn(len(keys), func(i int) bool { return exit(guard.Entry(contexts[i], names[0])) })
	case len(keys) > 0:
		return inTurn(len(keys), func(i int) bool { return exit(guard.Entry(ctx, names[0], entry.Attr("user", keys[i]))) })
	}
	return inTurn(len(names), func(i int) bool { return exit(guard.Entry(ctx, names[i])) })
}

func exit(e entry.Entry, err error) (admitted bool) {
	if err == nil {
		e.Exit()
	}
	return err == nil
}
