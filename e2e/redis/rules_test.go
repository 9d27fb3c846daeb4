package redis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow/cluster"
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
		a.admits("own/1", 3, 3, user("ann"))
		b.admits("own/1", 2, 9, user("ann"))
		b.admits("own/2", 5, 9, user("ann"))
		b.admits("own/1", 5, 9, user("bob"))
		a.admits("own/1", 4, 4)
		b.admits("own/1", 1, 9)

		a.admits("all/1", 3, 3, user("ann"), entry.Attr("ip", "2001:db8::1"))
		b.admits("extra", 2, 9, user("ann"), entry.Attr("ip", "2001:DB8:0::2"))
		b.admits("all/2", 5, 9, user("ann"), entry.Attr("ip", "2001:db9::1"))
	})
}

func TestOverrides(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		rule := quota(limit + ", per: user, overrides: {ann: 8/1000d, eve: 0}")
		if strings.Contains(limit, "leaky") {
			rule = quota(limit + ", per: user, overrides: {ann: {burst: 7}, eve: 0}")
		}
		a, b := s.guard(rule), s.guard(rule)
		a.admits("A", 6, 6, user("ann"))
		b.admits("A", 2, 9, user("ann"))
		b.admits("A", 5, 9, user("bob"))
		equal(t, "Permanent", a.blocks(user("eve")).Permanent, true)
	})
}

func TestOverrideWithBurstUnderTheDefaultAlgorithm(t *testing.T) {
	t.Parallel()
	s, rule := startServer(t), quota("rate: 2/day, per: user, overrides: {ann: {rate: 1/day, burst: 7}}")
	s.guard(quota("rate: 2/day, per: user")).admits("A", 2, 3, user("ann")) // a window's state is not read as a bucket's
	s.guard(rule).admits("A", 4, 4, user("ann"))
	s.guard(rule).admits("A", 3, 9, user("ann"))
	s.guard(rule).admits("A", 2, 9, user("bob"))
}

func TestWeightsAndSettle(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit)), s.guard(quota(limit))
		e, err := a.Entry(t.Context(), "A", entry.Weight(3))
		must(t, err)
		defer e.Exit()
		remaining := func(want int64) {
			t.Helper()
			q, ok := e.Quota()
			equal(t, "Quota", fmt.Sprint(q.Remaining, q.Limit, q.Reset > 0, ok), fmt.Sprint(want, 5, true, true))
			equal(t, "Remaining elsewhere", b.usage().Remaining, want)
		}
		remaining(2)
		e.Settle(1)
		remaining(4)
		e.Settle(7)
		remaining(0)
		b.blocks()
		b.admits("A", 1, 1, entry.Weight(0))
		e.Settle(2)
		a.admits("A", 3, 9)
	})
}

func TestCountsCalls(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit+", counts: calls")), s.guard(quota(limit+", counts: calls"))
		e, err := a.Entry(t.Context(), "A", entry.Weight(100))
		must(t, err)
		e.Settle(0)
		e.Exit()
		b.admits("A", 4, 9, entry.Weight(0))
	})
}

func TestReset(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit+", per: user")), s.guard(quota(limit+", per: user"))
		a.admits("A", 5, 9, user("ann"))
		a.admits("A", 5, 9, user("bob"))
		b.blocks(user("ann"))
		must(t, b.Reset("quota", "A", user("ann")))
		equal(t, "Usage", a.usage(user("ann")), spillway.Usage{Quota: entry.Quota{Limit: 5, Remaining: 5}})
		b.admits("A", 5, 9, user("ann"))
		b.blocks(user("bob"))
	})
}

func TestDryRunCountsAndBlocksNothing(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		a, b := s.guard(quota(limit+", dry_run: true")), s.guard(quota(limit+", dry_run: true"))
		a.admits("A", 3, 3)
		b.admits("A", 9, 9)
		equal(t, "WouldBlock", b.Rules()[0].WouldBlock, 7)
		a.load(quota(limit))
		a.blocks()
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
		a.admits("A", 0, 20, user("eve"))
		a.admits("A", 2, 20, user("ann"))
		b.admits("A", 2, 20, user("bob"))
		b.admits("A", 1, 20, user("cyd"))
		equal(t, "Rule", a.blocks(user("dan")).Rule, "quota")
		u, err := b.Usage("each", "A", user("cyd"))
		must(t, err)
		equal(t, "Used", u.Used, 1)
	})
}

func TestZeroBlocksEverythingAndCanBeUndone(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		zero := quota(strings.Replace(limit, "5/", "0/", 1) + ", wait: 1h")
		g := s.guard(zero)
		g.admits("A", 0, 20)
		equal(t, "Permanent", g.blocks().Permanent, true)
		equal(t, "Usage", g.usage(), spillway.Usage{})
		g.load(quota(limit))
		g.admits("A", 3, 3)
		g.load(zero)
		g.blocks()
		g.load(quota(limit))
		g.admits("A", 2, 9)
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
			reloaded.admits("A", 3, 3, plan)
			reloaded.load(flow(c.after)...)
			reloaded.admits("A", 1, 1, plan)
			s.guard(flow(c.after)...).admits("A", c.admits-1, 9, plan)
		})
	}
}

func TestPrefixesKeepServicesApart(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	service := func(prefix string) *guard {
		return newGuard(t, open(t, s.url(), cluster.WithPrefix(prefix)), quota("rate: 5/h"))
	}
	service("shop").admits("A", 3, 3)
	service("mail").admits("A", 5, 9)
	service("shop:").admits("A", 2, 9)
}

func TestProcessesShareOneExactLimit(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		rule := quota(strings.NewReplacer("5/", "100/", "burst: 4", "burst: 99").Replace(limit) + ", per: user")
		guards := []*guard{s.guard(rule), s.guard(rule), s.guard(rule)}
		passed := 0
		for i := range 3000 {
			passed += guards[i%3].offer("A", 1, user("in turn"))
		}
		equal(t, "calls passed in turn", passed, 100)
		equal(t, "calls passed at once", together(60, func(i int) int { return guards[i%3].offer("A", 50, user("at once")) }), 100)
	})
}
