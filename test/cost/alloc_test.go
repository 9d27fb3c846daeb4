//go:build !race

// The race detector makes sync.Pool drop objects, so `make test` runs these
// without it as well.

package spillway_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestCallsAllocateNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow:
  - {resource: A, qps: 1e6}
  - {resource: A, qps: 1e6, algorithm: fixed-window}
  - {resource: A, qps: 1e6, algorithm: token-bucket}
  - {resource: A, qps: 1e6, algorithm: leaky-bucket, burst: 1e6}
  - {resource: A, concurrency: 10}
  - {resource: shut, qps: 0}
degrade:
  - {resource: A, error_ratio: 90%, slow_ratio: 90%, slow_after: 1s}`)
		ctx, long := t.Context(), strings.Repeat("x", 1000)

		// One run is many calls over many windows, so that even a rare allocation
		// shows. AllocsPerRun makes one more first, in which the logs grow.
		allocs := testing.AllocsPerRun(1, func() {
			for i := range 3000 {
				for _, resource := range []string{"A", "no rule", long} {
					e, _ := r.Entry(ctx, resource, entry.Weight(2))
					e.Fail(errBoom)
					e.Exit()
				}
				_, _ = spillway.Do(ctx, r.Guard, "A", func(context.Context) (int, error) { return i, nil }, nil)
				time.Sleep(7 * time.Millisecond)
			}
		})
		equal(t, "allocations of admitted calls", allocs, 0)
		equal(t, "Passed", r.Stats("A").Passed, 12_000)

		equal(t, "allocations of blocked calls", testing.AllocsPerRun(1, func() { r.offer("shut", 1000, nil) }), 0)
	})
}

func TestRulesWithAttributesAllocateNothing(t *testing.T) {
	inherited := entry.NewContext(t.Context(), user("ann"), entry.Priority(entry.High))
	for name, c := range map[string]struct {
		document string
		opts     []entry.Option
	}{
		"per, sliding window": {flowRule("qps: 1e6, per: user"), attrs("user=bob")},
		"per, fixed window":   {flowRule("qps: 1e6, per: user, algorithm: fixed-window"), attrs("user=bob")},
		"per, token bucket":   {flowRule("qps: 1e6, per: user, algorithm: token-bucket"), attrs("user=bob")},
		"per, concurrency":    {flowRule("concurrency: 5, per: [user, plan]"), attrs("user=bob plan=free")},
		"auto":                {flowRule("concurrency: auto"), nil},
		"per, auto":           {flowRule("concurrency: auto, per: user"), attrs("user=bob")},
		"per, breaker":        {degradeRule("error_ratio: 50%, per: user"), attrs("user=bob")},
		"per, shown":          {flowRule("qps: 1e6, per: [user, ip], show_keys: true"), attrs("user=bob ip=2001:db8::1")},
		"per, missing":        {flowRule("qps: 1e6, per: plan"), nil},
		"per, IPv6":           {flowRule("qps: 1e6, per: ip"), attrs("ip=2001:db8::1")},
		"per, mapped IPv4":    {flowRule("qps: 1e6, per: ip"), attrs("ip=::ffff:192.0.2.1")},
		"per, header":         {flowRule("qps: 1e6, per: header.x-key"), attrs("header.X-Key=k")},
		"per, from context":   {flowRule("qps: 1e6, per: user, reserve: 10%"), nil},
		"override":            {flowRule("qps: 0, per: user, overrides: {bob: 1e6}"), attrs("user=bob")},
		"when":                {flowRule("qps: 1e6, when: {plan: [f*, 'regex:p.+']}, unless: {user: ann}"), attrs("user=bob plan=paid")},
		"when, CIDR":          {flowRule("qps: 1e6, when: {ip: '2001:db8::/32'}"), attrs("ip=2001:db8::1")},
		"when, no address":    {flowRule("qps: 1e6, unless: {ip: 10.0.0.0/8}"), attrs("ip=unknown")},
		"system":              {systemRule("latency: 1s"), []entry.Option{entry.Inbound()}},
		"access":              {"access: [{resource: A, allow: {user: ann}}]", nil},
		"pattern":             {"flow: [{resource: '*', qps: 1e6}, {resource: 'regex:[A-Z]', qps: 1e6, shared: true}]", nil},
		"when, sieved": {`flow: [{resource: A, qps: 1e6, when: {ip: 10.0.0.1}}, {resource: A, qps: 1e6, when: {ip: 10.0.0.2}},
			{resource: A, qps: 1e6, when: {ip: 10.0.0.0/8}}, {resource: A, qps: 1e6, when: {ip: "::1"}}, {resource: A, qps: 1e6, default: true}]`, attrs("ip=10.0.0.2")},
		"default":  {"flow: [{resource: '*', qps: 1e6, default: true}, {resource: A, qps: 0, when: {plan: x}}]", nil},
		"may wait": {"flow: [{resource: A, qps: 1e6, wait: 1s}, {resource: A, concurrency: 5, wait: 1s}]", nil},
		"warm-up":  {flowRule("qps: 1e6, per: user, algorithm: leaky-bucket, warm_up: 1s"), nil},
		"dry run":  {flowRule("qps: 1e6, dry_run: true"), nil},
		"related":  {"flow: [{resource: B, qps: 10, relate: A}]", nil},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, c.document)
			// The mean is rounded down, which forgives the runtime for filling its cache of
			// type assertions at some random call.
			allocs := testing.AllocsPerRun(9, func() {
				for i := range 200 {
					e, _ := r.Entry(inherited, "A", c.opts...)
					e.Settle(i % 3)
					e.Quota()
					e.Exit()
					time.Sleep(7 * time.Millisecond)
				}
			})
			equal(t, "allocations", allocs, 0)
			equal(t, "Passed", r.Stats("A").Passed, 2000)
		})
	}
}

func TestSheddingAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, systemRule("resource: A, "+starved))
		time.Sleep(time.Minute + time.Millisecond)
		r.offer("A", 10, nil)
		high, passed := []entry.Option{entry.Priority(entry.High)}, 0
		equal(t, "allocations", testing.AllocsPerRun(1, func() { passed += r.offer("A", 100, nil, high...) }), 0)
		equal(t, "passed", passed, 3) // the turns by which a High call may run ahead
	})
}
