package reloading

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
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
				rig.Bubble(t, fmt.Sprint(fields, first, second), func(t *testing.T) {
					r := rig.New(t, "")
					spend := func(resource string, want, n int) {
						t.Helper()
						if section == "flow" {
							r.Hold(resource, want, n, rig.User("ann"))
						} else {
							check.Equal(t, "failures of "+resource, r.Offer(resource, n, rig.ErrBoom, rig.User("ann")), want)
						}
					}
					r.MustLoad(layOut(section, fields, first))
					spend("a1", 1, 1)
					spend("b1", 2, 2)
					r.MustLoad(layOut(section, fields, second))
					spend("a1", 1, 1)
					spend("b1", 1, 1)
					r.MustLoad(layOut(section, fields, first))
					spend("a1", 2, 9)
					spend("b1", 1, 9)
					check.Equal(t, "restarts", len(r.EventsOf(spillway.RuleRestarted)), 0)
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
			rig.Bubble(t, resource+": "+c.from+" to "+c.to, func(t *testing.T) {
				r := rig.New(t, layOut("flow", "rate: 3/h, "+c.from, []string{resource}))
				r.Admits("A", 2, 2, rig.User("ann"))
				r.MustLoad(layOut("flow", "rate: 3/h, "+c.to, []string{resource}))
				r.Admits("A", c.more, 9, rig.User("ann"))
				check.Equal(t, "restarts", len(r.EventsOf(spillway.RuleRestarted)), 0)
			})
		}
	}
}

func TestFlippingDryRunKeepsTheCounts(t *testing.T) {
	for _, document := range []string{
		rig.FlowRule("name: r, rate: 1/h, dry_run: %t"),
		rig.DegradeRule("name: r, error_count: 1, per: user, dry_run: %t"),
	} {
		rig.Bubble(t, document, func(t *testing.T) {
			r := rig.New(t, "")
			for _, step := range []struct {
				dry    bool
				passed int
			}{{false, 1}, {true, 3}, {false, 0}} {
				r.MustLoad(fmt.Sprintf(document, step.dry))
				check.Equal(t, "passed", r.Offer("A", 3, rig.ErrBoom), step.passed)
			}
			check.Equal(t, "Blocked", r.Rule("r").Blocked, 5)
			check.Equal(t, "WouldBlock", r.Rule("r").WouldBlock, 3)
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
			rig.Bubble(t, resource+": "+edit, func(t *testing.T) {
				r := rig.New(t, layOut("flow", from, []string{resource}))
				held := r.Hold("A", 3, 4, rig.User("ann"))
				r.MustLoad(layOut("flow", to, []string{resource}))
				rig.ExitAll(held) // these owe the new state nothing
				r.Hold("A", 3, 4, rig.User("ann"))

				restarts := r.EventsOf(spillway.RuleRestarted)
				if len(restarts) != 1 || restarts[0].Rule != r.Rules()[0].Name {
					t.Errorf("restarts = %+v, want one of %q", restarts, r.Rules()[0].Name)
				}
				check.Equal(t, "log lines", r.Logs.FilterMessage(string(spillway.RuleRestarted)).Len(), 1)
			})
		}
	}
}

func TestRulesForDifferentCallsKeepTheirOwnState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const plans = "flow: [{resource: A, rate: %d/h, when: {plan: free}}, {resource: A, rate: %d/h, when: {plan: %s}}]"
		r := rig.New(t, fmt.Sprintf(plans, 2, 5, "paid"))
		r.Admits("A", 1, 1, rig.Attrs("plan=free")...)
		r.Admits("A", 3, 3, rig.Attrs("plan=paid")...)
		r.MustLoad(fmt.Sprintf(plans, 6, 4, "paid")) // the order of their limits flips
		r.Admits("A", 5, 9, rig.Attrs("plan=free")...)
		r.Admits("A", 1, 9, rig.Attrs("plan=paid")...)
		r.MustLoad(fmt.Sprintf(plans, 6, 4, "trial"))
		r.Admits("A", 4, 9, rig.Attrs("plan=trial")...)
	})
}

func TestSharedStateSurvivesAChangeOfResources(t *testing.T) {
	rig.PlainAndKeyed(t, "rate", func(t *testing.T, more string) {
		r := rig.New(t, "")

		for _, resource := range []string{"a1", "[a1, b1]", "'*1'", "a*"} {
			r.MustLoad(layOut("flow", "rate: 5/h, shared: true"+more, []string{resource}))
			r.Admits("a1", 1, 1)
		}
		r.Admits("a2", 1, 9)
	})
}

func TestKeyThatSleepsThroughAReloadIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("rate: 10/min, burst: 10, per: user"))
		r.Admits("A", 10, 10, rig.User("ann"))
		time.Sleep(12 * time.Second) // two permits at the old rate
		r.MustLoad(rig.FlowRule("rate: 1/min, burst: 10, per: user"))
		time.Sleep(3 * time.Minute) // and three at the new
		r.Admits("A", 5, 10, rig.User("ann"))
	})
}

func TestSplittingASharedRuleReportsThePartThatStartsAfresh(t *testing.T) {
	r := rig.New(t, "flow: [{resource: [a1, b1], shared: true, rate: 4/h}]")
	r.Admits("a1", 4, 5)
	r.MustLoad(`flow: [{resource: "a*", shared: true, rate: 4/h}, {resource: "b*", shared: true, rate: 4/h}]`)
	r.Admits("a1", 0, 1)
	r.Admits("b1", 4, 5)
	if restarts := r.EventsOf(spillway.RuleRestarted); len(restarts) != 1 || restarts[0].Resource != "b*" {
		t.Errorf("restarts = %+v, want one of b*", restarts)
	}
}

func TestSettleAfterTheResourceLeftASharedRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rule = "flow: [{name: r, shared: true, per: user, burst: 10, "
		r := rig.New(t, rule+"resource: [A, B], qps: 1000}]")
		e := r.Hold("A", 1, 1, rig.User("ann"))[0]
		r.MustLoad(rule + "resource: B, qps: 1}]")
		rig.Advance(10 * time.Second)

		e.Settle(4)
		r.Admits("B", 7, 20, rig.User("ann"))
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
				r, next := rig.New(t, ""), tenants(n, move[1])
				admitEach := func(want int) {
					for i := range n {
						r.Admits(fmt.Sprintf("t/%d/a", i), want, 1, rig.User(i))
					}
				}
				check.Must(t, r.Load(tenants(n, move[0])))
				admitEach(1)

				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				check.Must(t, r.Load(next))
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

func TestAMovedPatternKeepsItsStateFromANewRuleByName(t *testing.T) {
	for _, unrelated := range []string{"", ", {resource: z, qps: 1}"} {
		rig.Bubble(t, "beside"+unrelated, func(t *testing.T) {
			r := rig.New(t, "flow: [{resource: 'a*', rate: 4/h}"+unrelated+"]")
			r.Admits("a1", 3, 3)
			r.MustLoad("flow: [{resource: '*', rate: 4/h}, {resource: a1, rate: 100/h}" + unrelated + "]")
			r.Admits("a1", 1, 9)
		})
	}
}
