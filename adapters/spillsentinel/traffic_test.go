package spillsentinel_test

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/isolation"
	"github.com/alibaba/sentinel-golang/core/system"

	"github.com/spillway-go/spillway/adapters/spillsentinel"
)

// These make rules for the resource A.

func flows(list ...flow.Rule) (r spillsentinel.Rules) {
	for _, rule := range list {
		rule.Resource = "A"
		r.Flow = append(r.Flow, &rule)
	}
	return r
}

func related(rule flow.Rule) flow.Rule {
	rule.RelationStrategy, rule.RefResource = flow.AssociatedResource, "B"
	return rule
}

func warming(rule flow.Rule) flow.Rule {
	rule.TokenCalculateStrategy, rule.WarmUpPeriodSec = flow.WarmUp, 5
	return rule
}

func isolated(threshold uint32) spillsentinel.Rules {
	return spillsentinel.Rules{Isolation: []*isolation.Rule{{Resource: "A", Threshold: threshold}}}
}

func breaker(rule circuitbreaker.Rule) spillsentinel.Rules {
	rule.Resource, rule.StatIntervalMs, rule.RetryTimeoutMs = "A", cmp.Or(rule.StatIntervalMs, 1000), cmp.Or(rule.RetryTimeoutMs, 1000)
	return spillsentinel.Rules{CircuitBreaker: []*circuitbreaker.Rule{&rule}}
}

func hot(rule hotspot.Rule) spillsentinel.Rules {
	rule.Resource = "A"
	return spillsentinel.Rules{Hotspot: []*hotspot.Rule{&rule}}
}

var exceptions = map[any]int64{"ann": 1, 7: 8, 2.5: 0, true: 2}

func systemRule(metric system.MetricType, trigger float64) spillsentinel.Rules {
	return spillsentinel.Rules{System: []*system.Rule{{MetricType: metric, TriggerCount: trigger, Strategy: system.NoAdaptive}}}
}

// These vary the calls of some traffic.

func all(changes ...func(*arrival, *rand.Rand)) func(*arrival, *rand.Rand) {
	return func(a *arrival, r *rand.Rand) {
		for _, change := range changes {
			change(a, r)
		}
	}
}

func batches(a *arrival, r *rand.Rand) { a.weight = 1 + r.Uint32N(3) }
func lasting(a *arrival, r *rand.Rand) { a.latency = time.Duration(1+r.IntN(400)) * ms }
func slowish(a *arrival, r *rand.Rand) { a.latency = time.Duration(1+r.IntN(5)) * ms }
func oneUser(a *arrival, _ *rand.Rand) { a.opts = append(a.opts, api.WithArgs("ann")) }

func halfToB(a *arrival, r *rand.Rand) {
	if r.IntN(2) == 0 {
		a.resource = "B"
	}
}

func inbound(a *arrival, _ *rand.Rand) { a.opts = append(a.opts, api.WithTrafficType(base.Inbound)) }

func mostlyInbound(a *arrival, r *rand.Rand) {
	if r.IntN(4) > 0 {
		inbound(a, r)
	}
}

// slowSpell makes calls ten times as slow from the fifth second to the fifteenth.
func slowSpell(a *arrival, _ *rand.Rand) {
	if a.latency = 20 * ms; a.at >= 5*time.Second && a.at < 15*time.Second {
		a.latency = 200 * ms
	}
}

func failing(a *arrival, r *rand.Rand) {
	if r.IntN(3) == 0 {
		a.result = errBoom
	}
}

// outages fails all calls for about two seconds in five.
func outages(a *arrival, _ *rand.Rand) {
	if a.at%(5300*ms) > 3400*ms {
		a.result = errBoom
	}
}

// astride gathers the calls of each two seconds into two bursts, 501 ms apart: at the end
// of one of Sentinel's buckets, and as it drops out of the window.
func astride(a *arrival, _ *rand.Rand) {
	if start := a.at.Truncate(2 * time.Second); a.at-start < time.Second {
		a.at = start + 499*ms
	} else {
		a.at = start + time.Second
	}
}

// users gives most calls two arguments, of which the first may be nil.
func users(a *arrival, r *rand.Rand) {
	values := []any{"ann", "bob", 7, 2.5, true, nil}
	if r.IntN(10) > 0 {
		a.opts = append(a.opts, api.WithArgs(values[r.IntN(len(values))], r.IntN(3)))
	}
}

func tenants(a *arrival, r *rand.Rand) {
	if r.IntN(2) == 0 {
		a.opts = append(a.opts, api.WithAttachment("tenant", 100+r.IntN(3)))
	}
}
