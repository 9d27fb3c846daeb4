package spillway_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/rules"
)

// layouts are ways to give the resources a1 and b1 a rule each.
var layouts = [][]string{
	{"a1", "b1"},
	{"[a1, b1]"},
	{"'*'"},
	{"a*", "b*"},
	{"[a1, b*]"},
	{"a1", "'regex:b.'"},
}

func layOut(section, fields string, layout []string) string {
	document := section + ":"
	for _, resource := range layout {
		document += fmt.Sprintf("\n  - {resource: %s, %s}", resource, fields)
	}
	return document
}

func TestStateSurvivesAnyChangeOfLayout(t *testing.T) {
	// Each rule has room for four calls of the kind that spend makes.
	for fields, section := range map[string]string{
		"rate: 4/h":                 "flow",
		"rate: 4/h, per: user":      "flow",
		"concurrency: 4":            "flow",
		"concurrency: 4, per: user": "flow",
		"error_count: 4":            "degrade",
		"error_count: 4, per: user": "degrade",
	} {
		for _, first := range layouts {
			for _, second := range layouts {
				bubble(t, fmt.Sprint(fields, first, second), func(t *testing.T) {
					r := newRig(t, "")
					spend := func(resource string, want, n int) {
						t.Helper()
						if section == "flow" {
							r.hold(resource, want, n, user("ann"))
						} else {
							equal(t, "failures of "+resource, r.offer(resource, n, errBoom, user("ann")), want)
						}
					}
					r.load(layOut(section, fields, first))
					spend("a1", 1, 1)
					spend("b1", 2, 2)
					r.load(layOut(section, fields, second))
					spend("a1", 1, 1)
					spend("b1", 1, 1)
					r.load(layOut(section, fields, first))
					spend("a1", 2, 9)
					spend("b1", 1, 9)
					equal(t, "restarts", len(r.eventsOf(spillway.RuleRestarted)), 0)
				})
			}
		}
	}
}

func TestEditsThatKeepState(t *testing.T) {
	// Two calls pass under the first version, and so many more under the second.
	for _, c := range []struct {
		from, to string
		more     int
	}{
		{"per: user", "per: user, overrides: {ann: 5/h}", 3},
		{"per: user", "per: user, overrides: {bob: 5/h}", 1},
		{"per: user, overrides: {ann: 5/h}", "per: user", 1},
		{"per: user, overrides: {ann: 5/h}", "per: user, overrides: {ann: 6/h}", 4},
		{"per: user, burst: 3", "per: user, burst: 3, overrides: {ann: {burst: 5}}", 3},
		{"per: user", "per: user, show_keys: true, max_keys: 1", 1},
		{"per: [user, plan]", "per: [plan, user]", 1},
		{"dry_run: true", "dry_run: false", 1},
		{"dry_run: true, per: user", "per: user", 1},
		{"default: true", "default: false", 1},
		{"unless: {user: bob}", "unless: {user: eve}", 1},
		{"when: {user: ann}", "when: {user: [ann, bob]}", 1},
		{"when: {user: ann}, name: r", "when: {user: a*}, name: r", 1},
		{"counts: weight", "counts: calls, wait: 1s", 1},
	} {
		for _, resource := range []string{"A", "A*"} {
			bubble(t, resource+": "+c.from+" to "+c.to, func(t *testing.T) {
				r := newRig(t, layOut("flow", "rate: 3/h, "+c.from, []string{resource}))
				r.admits("A", 2, 2, user("ann"))
				r.load(layOut("flow", "rate: 3/h, "+c.to, []string{resource}))
				r.admits("A", c.more, 9, user("ann"))
				equal(t, "restarts", len(r.eventsOf(spillway.RuleRestarted)), 0)
			})
		}
	}
}

func TestFlippingDryRunKeepsTheCounts(t *testing.T) {
	for _, document := range []string{
		flowRule("name: r, rate: 1/h, dry_run: %t"),
		degradeRule("name: r, error_count: 1, per: user, dry_run: %t"),
	} {
		bubble(t, document, func(t *testing.T) {
			r := newRig(t, "")
			for _, step := range []struct {
				dry    bool
				passed int
			}{{false, 1}, {true, 3}, {false, 0}} {
				r.load(fmt.Sprintf(document, step.dry))
				equal(t, "passed", r.offer("A", 3, errBoom), step.passed)
			}
			equal(t, "Blocked", r.rule("r").Blocked, 5)
			equal(t, "WouldBlock", r.rule("r").WouldBlock, 3)
		})
	}
}

func TestEditsThatRestartARule(t *testing.T) {
	for _, edit := range []string{
		"rate: 3/h => rate: 3/h, per: user",
		"rate: 3/h, per: user => rate: 3/h",
		"rate: 3/h, per: user => rate: 3/h, per: [user, plan]",
		"rate: 3/h => rate: 3/h, shared: true",
		"rate: 3/h, shared: true, per: user => rate: 3/h, per: user",
		"rate: 3/h, per: user => rate: 3/min, per: user",
		"rate: 3/h, per: user => rate: 3/h, per: user, algorithm: fixed-window",
		"concurrency: 3 => concurrency: 3, per: user",
	} {
		from, to, _ := strings.Cut(edit, " => ")
		for _, resource := range []string{"A", "A*", "A, name: r", "A*, name: r"} {
			bubble(t, resource+": "+edit, func(t *testing.T) {
				r := newRig(t, layOut("flow", from, []string{resource}))
				held := r.hold("A", 3, 4, user("ann"))
				r.load(layOut("flow", to, []string{resource}))
				exitAll(held) // these owe the new state nothing
				r.hold("A", 3, 4, user("ann"))

				restarts := r.eventsOf(spillway.RuleRestarted)
				if len(restarts) != 1 || restarts[0].Rule != r.Rules()[0].Name {
					t.Errorf("restarts = %+v, want one of %q", restarts, r.Rules()[0].Name)
				}
				equal(t, "log lines", r.logs.FilterMessage(string(spillway.RuleRestarted)).Len(), 1)
			})
		}
	}
}

func TestRulesForDifferentCallsKeepTheirOwnState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const plans = "flow: [{resource: A, rate: %d/h, when: {plan: free}}, {resource: A, rate: %d/h, when: {plan: %s}}]"
		r := newRig(t, fmt.Sprintf(plans, 2, 5, "paid"))
		r.admits("A", 1, 1, attrs("plan=free")...)
		r.admits("A", 3, 3, attrs("plan=paid")...)
		r.load(fmt.Sprintf(plans, 6, 4, "paid")) // the order of their limits flips
		r.admits("A", 5, 9, attrs("plan=free")...)
		r.admits("A", 1, 9, attrs("plan=paid")...)
		r.load(fmt.Sprintf(plans, 6, 4, "trial"))
		r.admits("A", 4, 9, attrs("plan=trial")...)
	})
}

func TestSharedStateSurvivesAChangeOfResources(t *testing.T) {
	plainAndKeyed(t, "rate", func(t *testing.T, more string) {
		r := newRig(t, "")

		for _, resource := range []string{"a1", "[a1, b1]", "'*1'", "a*"} {
			r.load(layOut("flow", "rate: 5/h, shared: true"+more, []string{resource}))
			r.admits("a1", 1, 1)
		}
		r.admits("a2", 1, 9)
	})
}

func TestKeyThatSleepsThroughAReloadIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("rate: 10/min, burst: 10, per: user"))
		r.admits("A", 10, 10, user("ann"))
		time.Sleep(12 * time.Second) // two permits at the old rate
		r.load(flowRule("rate: 1/min, burst: 10, per: user"))
		time.Sleep(3 * time.Minute) // and three at the new
		r.admits("A", 5, 10, user("ann"))
	})
}

func TestSplittingASharedRuleReportsThePartThatStartsAfresh(t *testing.T) {
	r := newRig(t, "flow: [{resource: [a1, b1], shared: true, rate: 4/h}]")
	r.admits("a1", 4, 5)
	r.load(`flow: [{resource: "a*", shared: true, rate: 4/h}, {resource: "b*", shared: true, rate: 4/h}]`)
	r.admits("a1", 0, 1)
	r.admits("b1", 4, 5)
	if restarts := r.eventsOf(spillway.RuleRestarted); len(restarts) != 1 || restarts[0].Resource != "b*" {
		t.Errorf("restarts = %+v, want one of b*", restarts)
	}
}

func TestSettleAfterTheResourceLeftASharedRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rule = "flow: [{name: r, shared: true, per: user, burst: 10, "
		r := newRig(t, rule+"resource: [A, B], qps: 1000}]")
		e := r.hold("A", 1, 1, user("ann"))[0]
		r.load(rule + "resource: B, qps: 1}]")
		advance(10 * time.Second)

		e.Settle(4)
		r.admits("B", 7, 20, user("ann"))
	})
}

// tenants returns a rule for each of n tenants. A # in the resource is the tenant's number.
func tenants(n int, resource string) (set rules.Set) {
	for i := range n {
		set.Flow = append(set.Flow, rules.Flow{
			Resource: strings.ReplaceAll(resource, "#", fmt.Sprint(i)),
			When:     rules.Match{"user": {fmt.Sprint(i)}},
			Limit:    rules.Rate(1, time.Hour),
		})
	}
	return set
}

func TestManyRulesOfOnePatternMoveAtOnce(t *testing.T) {
	const together = "t/*"
	for _, move := range [][2]string{{together, "t/#/*"}, {together, "t/#/a"}, {"t/#/a", together}} {
		t.Run(move[0]+" to "+move[1], func(t *testing.T) {
			// Memory stands in for time, which a busy machine would distort.
			allocated := func(n int) uint64 {
				r, next := newRig(t, ""), tenants(n, move[1])
				admitEach := func(want int) {
					for i := range n {
						r.admits(fmt.Sprintf("t/%d/a", i), want, 1, user(i))
					}
				}
				must(t, r.Load(tenants(n, move[0])))
				admitEach(1)

				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				must(t, r.Load(next))
				runtime.ReadMemStats(&after)
				admitEach(0)
				return after.TotalAlloc - before.TotalAlloc
			}
			if few, many := allocated(100), allocated(1000); many > 20*few {
				t.Errorf("ten times the rules took %d times the memory to load", many/few)
			}
		})
	}
}
