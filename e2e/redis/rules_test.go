package redis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow/cluster"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// eachAlgorithm runs a test with each limit of fivePerEra, on a server of its own.
func eachAlgorithm(t *testing.T, test func(t *testing.T, s *server, limit string)) {
	t.Helper()
	t.Parallel()
	for name, limit := range fivePerEra {
		t.Run(name, func(t *testing.T) { test(t, startServer(t), limit) })
	}
}

func TestEachKeyAndResourceHasOneCount(t *testing.T) {
	eachAlgorithm(t, func(_ *testing.T, s *server, limit string) {
		flow := []string{
			`resource: "own/*", cluster: true, per: user, ` + limit,
			`resource: ["all/*", extra], shared: true, cluster: true, per: [user, ip], ` + limit,
		}
		a, b := s.guard(flow...), s.guard(flow[1], flow[0])
		a.Admits("own/1", 3, 3, rig.User("ann"))
		b.Admits("own/1", 2, 9, rig.User("ann"))
		b.Admits("own/2", 5, 9, rig.User("ann"))
		b.Admits("own/1", 5, 9, rig.User("bob"))
		a.Admits("own/1", 4, 4)
		b.Admits("own/1", 1, 9)

		a.Admits("all/1", 3, 3, rig.User("ann"), entry.Attr("ip", "2001:db8::1"))
		b.Admits("extra", 2, 9, rig.User("ann"), entry.Attr("ip", "2001:DB8:0::2"))
		b.Admits("all/2", 5, 9, rig.User("ann"), entry.Attr("ip", "2001:db9::1"))
	})
}

func TestOverrides(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		rule := quota(limit + ", per: user, overrides: {ann: 8/1000d, eve: 0}")
		if strings.Contains(limit, "leaky") {
			rule = quota(limit + ", per: user, overrides: {ann: {burst: 7}, eve: 0}")
		}
		a, b := s.guard(rule), s.guard(rule)
		a.Admits("A", 6, 6, rig.User("ann"))
		b.Admits("A", 2, 9, rig.User("ann"))
		b.Admits("A", 5, 9, rig.User("bob"))
		check.Equal(t, "Permanent", a.Blocks("A", rig.User("eve")).Permanent, true)
	})
}

func TestOverrideWithBurstUnderTheDefaultAlgorithm(t *testing.T) {
	t.Parallel()
	s, rule := startServer(t), quota("rate: 2/day, per: user, overrides: {ann: {rate: 1/day, burst: 7}}")
	s.guard(quota("rate: 2/day, per: user")).Admits("A", 2, 3, rig.User("ann")) // a window's state is not read as a bucket's
	s.guard(rule).Admits("A", 4, 4, rig.User("ann"))
	s.guard(rule).Admits("A", 3, 9, rig.User("ann"))
	s.guard(rule).Admits("A", 2, 9, rig.User("bob"))
}

func TestWeightsAndSettle(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit)), s.guard(quota(limit))
		e, err := a.Entry(t.Context(), "A", entry.Weight(3))
		check.Must(t, err)
		defer e.Exit()
		remaining := func(want int64) {
			t.Helper()
			q, ok := e.Quota()
			check.Equal(t, "Quota", fmt.Sprint(q.Remaining, q.Limit, q.Reset > 0, ok), fmt.Sprint(want, 5, true, true))
			check.Equal(t, "Remaining elsewhere", b.usage().Remaining, want)
		}
		remaining(2)
		e.Settle(1)
		remaining(4)
		e.Settle(7)
		remaining(0)
		b.Blocks("A")
		b.Admits("A", 1, 1, entry.Weight(0))
		e.Settle(2)
		a.Admits("A", 3, 9)
	})
}

func TestCountsCalls(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit+", counts: calls")), s.guard(quota(limit+", counts: calls"))
		e, err := a.Entry(t.Context(), "A", entry.Weight(100))
		check.Must(t, err)
		e.Settle(0)
		e.Exit()
		b.Admits("A", 4, 9, entry.Weight(0))
	})
}

func TestReset(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit+", per: user")), s.guard(quota(limit+", per: user"))
		a.Admits("A", 5, 9, rig.User("ann"))
		a.Admits("A", 5, 9, rig.User("bob"))
		b.Blocks("A", rig.User("ann"))
		check.Must(t, b.Reset("quota", "A", rig.User("ann")))
		check.Equal(t, "Usage", a.usage(rig.User("ann")), spillway.Usage{Quota: entry.Quota{Limit: 5, Remaining: 5}})
		b.Admits("A", 5, 9, rig.User("ann"))
		b.Blocks("A", rig.User("bob"))
	})
}

func TestDryRunCountsAndBlocksNothing(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit+", dry_run: true")), s.guard(quota(limit+", dry_run: true"))
		a.Admits("A", 3, 3)
		b.Admits("A", 9, 9)
		check.Equal(t, "WouldBlock", b.Rules()[0].WouldBlock, 7)
		a.load(quota(limit))
		a.Blocks("A")
	})
}

func TestBlockedCallGivesBack(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		flow := []string{
			quota(limit),
			"name: each, resource: A, cluster: true, per: user, rate: 2/2000d",
			"name: local, resource: A, when: {user: eve}, qps: 0",
		}
		a, b := s.guard(flow...), s.guard(flow...)
		a.Admits("A", 0, 20, rig.User("eve"))
		a.Admits("A", 2, 20, rig.User("ann"))
		b.Admits("A", 2, 20, rig.User("bob"))
		b.Admits("A", 1, 20, rig.User("cyd"))
		check.Equal(t, "Rule", a.Blocks("A", rig.User("dan")).Rule, "quota")
		u, err := b.Usage("each", "A", rig.User("cyd"))
		check.Must(t, err)
		check.Equal(t, "Used", u.Used, 1)
	})
}

func TestZeroBlocksEverythingAndCanBeUndone(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		zero := quota(strings.Replace(limit, "5/", "0/", 1) + ", wait: 1h")
		g := s.guard(zero)
		g.Admits("A", 0, 20)
		check.Equal(t, "Permanent", g.Blocks("A").Permanent, true)
		check.Equal(t, "Usage", g.usage(), spillway.Usage{})
		g.load(quota(limit))
		g.Admits("A", 3, 3)
		g.load(zero)
		g.Blocks("A")
		g.load(quota(limit))
		g.Admits("A", 2, 9)
	})
}

func TestWhichEditsKeepTheCount(t *testing.T) {
	t.Parallel()
	const free, paid = "resource: A, when: {plan: free}, ", "resource: A, when: {plan: paid}, "
	for name, c := range map[string]struct {
		before, after string // rules, with a semicolon between
		admits        int    // after 3 calls before
	}{
		"raised":           {"resource: A, rate: 3/h", "resource: A, rate: 5/h", 2},
		"lowered":          {"resource: A, rate: 9/h", "resource: A, rate: 4/h", 1},
		"raised burst":     {"resource: A, rate: 1/h, burst: 3", "resource: A, rate: 2/h, burst: 5", 2},
		"other fields":     {"resource: A, rate: 5/h", "resource: [A, B], rate: 5/60m, unless: {user: x}, on_store_error: block", 2},
		"named, when":      {"name: n, resource: A, rate: 5/h", "name: n, " + free + "rate: 5/h", 2},
		"override":         {"resource: A, per: plan, rate: 3/h", "resource: A, per: plan, rate: 3/h, overrides: {free: 5/h}", 2},
		"a sibling added":  {free + "rate: 5/h", free + "rate: 5/h;" + paid + "rate: 4/h", 2},
		"siblings crossed": {free + "rate: 3/h;" + paid + "rate: 4/h", free + "rate: 5/h;" + paid + "rate: 4/h", 2},
		"a trial added":    {"resource: A, rate: 5/h", "resource: A, rate: 5/h; resource: A, rate: 1/h, dry_run: true", 2},
		"renamed":          {"name: n, resource: A, rate: 5/h", "name: m, resource: A, rate: 5/h", 5},
		"unnamed, when":    {"resource: A, rate: 5/h", free + "rate: 5/h", 5},
		"period":           {"resource: A, rate: 5/h", "resource: A, rate: 5/2h", 5},
		"algorithm":        {"resource: A, rate: 5/h", "resource: A, rate: 5/h, burst: 5", 5},
		"per":              {"resource: A, rate: 5/h", "resource: A, rate: 5/h, per: plan", 5},
	} {
		t.Run(name, func(t *testing.T) {
			flow := func(rules string) []string {
				return strings.Split(strings.ReplaceAll(rules, "resource:", "cluster: true, resource:"), ";")
			}
			s, plan := startServer(t), entry.Attr("plan", "free")
			reloaded := s.guard(flow(c.before)...)
			reloaded.Admits("A", 3, 3, plan)
			reloaded.load(flow(c.after)...)
			reloaded.Admits("A", 1, 1, plan)
			s.guard(flow(c.after)...).Admits("A", c.admits-1, 9, plan)
		})
	}
}

func TestPrefixesKeepServicesApart(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	service := func(prefix string) *guard {
		return newGuard(t, open(t, s.url(), cluster.WithPrefix(prefix)), quota("rate: 5/h"))
	}
	service("shop").Admits("A", 3, 3)
	service("mail").Admits("A", 5, 9)
	service("shop:").Admits("A", 2, 9)
}

func TestProcessesShareOneExactLimit(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		rule := quota(strings.NewReplacer("5/", "100/", "burst: 4", "burst: 99").Replace(limit) + ", per: user")
		guards := []*guard{s.guard(rule), s.guard(rule), s.guard(rule)}
		passed := 0
		for i := range 3000 {
			passed += guards[i%3].Offer("A", 1, nil, rig.User("in turn"))
		}
		check.Equal(t, "calls passed in turn", passed, 100)
		check.Equal(t, "calls passed at once", rig.Together(60, func(i int) int { return guards[i%3].Offer("A", 50, nil, rig.User("at once")) }), 100)
	})
}
