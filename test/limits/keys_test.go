package spillway_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
)

func TestEachKeyHasItsOwnRate(t *testing.T) {
	for name, rule := range hundredAtOnce {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, "flow: [{resource: [A, B], per: user, "+rule+"}]")
			for range 2 {
				equal(t, "passed", together(4, func() int { return r.offer("A", 50, nil, user("ann")) }), 100)
				r.admits("A", 100, 101, user("Ann"))
				r.admits("B", 100, 101, user("ann"))
				time.Sleep(time.Second)
			}
		})
	}
}

func TestEachKeyHasItsOwnBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("name: b, per: user, error_count: 2, open_for: 5s"))
		equal(t, "passed", r.offer("A", 9, errBoom, user("ann")), 2)
		equal(t, "State", r.usage("b", "A", user("ann")).State, degrade.Open)
		equal(t, "RetryAfter", r.blocks("A", user("ann")).RetryAfter, 5*time.Second)
		r.admits("A", 9, 9, user("bob"))

		time.Sleep(time.Hour) // an open breaker is not idle, however long it is left
		exitAll(r.hold("A", 1, 9, user("ann")))
		r.hold("A", 9, 9, user("ann"))
	})
}

func TestCallBlockedForItsKeySpendsNothingShared(t *testing.T) {
	const all, each = "{resource: A, name: all, rate: 10/min}", "{resource: A, name: each, rate: 2/min, per: user}"
	for _, order := range []string{all + "," + each, each + "," + all} {
		bubble(t, order, func(t *testing.T) {
			r := newRig(t, "flow: ["+order+"]")
			r.admits("A", 2, 50, user("a"))
			for _, name := range []string{"b", "c", "d", "e"} {
				r.admits("A", 2, 2, user(name))
			}
			equal(t, "rule", r.blocks("A", user("f")).Rule, "all")
			equal(t, "used by the blocked key", r.usage("each", "A", user("f")).Used, 0)
		})
	}
}

func TestConcurrencyOfAKeyIsExactUnderChurn(t *testing.T) {
	r, hot := newRig(t, flowRule("concurrency: 2, per: user, max_keys: 100")), user("hot")
	var inFlight atomic.Int64
	excess := together(32, func() (excess int) {
		for range 100_000 / 32 {
			if e, err := r.Entry(t.Context(), "A", hot); err == nil {
				if inFlight.Add(1) > 2 {
					excess++
				}
				inFlight.Add(-1)
				e.Exit()
			}
		}
		return excess
	})
	equal(t, "calls above the limit", excess, 0)

	held := r.hold("A", 2, 2, hot)
	for i := range 1000 {
		r.admits("A", 1, 1, user(i))
	}
	r.blocks("A", hot)
	exitAll(held)
	r.hold("A", 2, 3, hot)
}

func TestWhichCallsShareAKey(t *testing.T) {
	long := strings.Repeat("x", 64<<10)
	// The calls of one element, separated by commas, share a key that no other has.
	for per, keys := range map[string][]string{
		"user":         {"user=, plan=a,", "user=a, user=a plan=b", "user=A", "user=" + long + "1", "user=" + long + "2"},
		"[user, plan]": {"user=a plan=b, plan=b user=a", "user=b plan=a", "user=ab", "plan=ab", "user=a plan=a", "user=b plan=b", ""},
		"header.X-Key": {"header.x-key=a, header.X-KEY=a", "header.x-key=A"},
		"peer":         {"peer=2001:db8::1", "peer=2001:db8::2"},
		"ip": {
			"ip=2001:db8:1:1::1, ip=2001:DB8:1:1:ffff:0:0:2, ip=2001:0db8:1:1::3%eth0", "ip=2001:db8:1:2::1",
			"ip=192.0.2.1, ip=::ffff:192.0.2.1, ip=::ffff:c000:201", "ip=::ffff:192.0.2.2", "ip=unknown", "ip=a:b",
		},
	} {
		bubble(t, per, func(t *testing.T) {
			r := newRig(t, flowRule("rate: 1/h, per: "+per))
			for _, key := range keys {
				for i, call := range strings.Split(key, ",") {
					equal(t, fmt.Sprintf("{%.40s} is new", call), r.call("A", nil, attrs(call)...) == nil, i == 0)
				}
			}
		})
	}
}

func TestAttributeThatIsAlwaysMissingWarnsOnce(t *testing.T) {
	for name, document := range map[string]string{
		"rate":    flowRule("name: typo, qps: 5, per: [user, tenat]"),
		"breaker": degradeRule("name: typo, error_count: 5, per: [user, tenat]"),
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, document)
			r.offer("A", 99, nil, attrs("user=a tenant=b")...)
			r.usage("typo", "A") // is no call
			equal(t, "early warnings", len(r.eventsOf(spillway.AttributeMissing)), 0)
			r.offer("A", 101, nil, user("a"))
			r.load(strings.Replace(document, "5", "6", 1))
			r.offer("A", 200, nil, user("a"))

			want := []spillway.Event{{Kind: spillway.AttributeMissing, Resource: "A", Rule: "typo", Attribute: "tenat"}}
			if got := r.eventsOf(spillway.AttributeMissing); !slices.Equal(got, want) {
				t.Errorf("events = %+v, want %+v", got, want)
			}
			equal(t, "log lines", r.logs.FilterMessage(string(spillway.AttributeMissing)).Len(), 1)
			equal(t, "LackedAttribute", r.rule("typo").LackedAttribute, 400)
		})
	}
	bubble(t, "not if one call had it", func(t *testing.T) {
		r := newRig(t, flowRule("qps: 5, per: user"))
		r.offer("A", 99, nil)
		r.offer("A", 1, nil, user("a"))
		r.offer("A", 200, nil)
		equal(t, "warnings", len(r.eventsOf(spillway.AttributeMissing)), 0)
	})
}

func TestOverrides(t *testing.T) {
	for rule, want := range map[string]struct{ ann, others int }{
		"rate: 2/h, overrides: {ann: 5/h}":                              {5, 2},
		"rate: 2/h, overrides: {ann: 5/min}":                            {5, 2},
		"rate: 2/h, overrides: {ann: 0}":                                {0, 2},
		"qps: 0, overrides: {ann: 5}":                                   {5, 0},
		"qps: 2, algorithm: fixed-window, overrides: {ann: 5}":          {5, 2},
		"qps: 2, burst: 3, overrides: {ann: 5}":                         {5, 3},
		"qps: 2, burst: 3, overrides: {ann: {burst: 7}}":                {7, 3},
		"qps: 0, burst: 3, overrides: {ann: {qps: 1, burst: 7}}":        {7, 0},
		"qps: 2, algorithm: leaky-bucket, overrides: {ann: {burst: 4}}": {5, 1},
		"concurrency: 2, overrides: {ann: 5}":                           {5, 2},
		"concurrency: 0, overrides: {ann: 5}":                           {5, 0},
		"qps: 2, reserve: 50%, overrides: {ann: 8}":                     {4, 1},
	} {
		bubble(t, rule, func(t *testing.T) {
			r := newRig(t, flowRule("per: user, "+rule))
			r.hold("A", want.ann, 9, user("ann"))
			r.hold("A", want.others, 9, user("Ann"))
			r.hold("A", want.others, 9)
		})
	}
	bubble(t, "of an address", func(t *testing.T) {
		r := newRig(t, flowRule("rate: 2/h, per: ip, overrides: {'2001:db8::1': 5/h, 192.0.2.1: 4/h}"))
		r.admits("A", 2, 9, attrs("ip=2001:db8::2")...)
		r.admits("A", 5, 9, attrs("ip=2001:DB8:0::1")...)
		r.admits("A", 4, 9, attrs("ip=::ffff:192.0.2.1")...)
	})
	bubble(t, "in a full table", func(t *testing.T) {
		r := newRig(t, flowRule("rate: 1/h, per: user, max_keys: 1, overrides: {ann: 5/h}"))
		for i := range 20_000 {
			r.offer("A", 1, nil, user(i))
		}
		r.admits("A", 5, 9, user("ann"))
	})
}

func TestFullTableGivesNoFreshAllowance(t *testing.T) {
	// One key fills the table. The next has to overflow, and later finds room.
	for document, result := range map[string]error{
		flowRule("name: r, per: user, max_keys: 1, rate: 2/min"):                     nil,
		flowRule("name: r, per: user, max_keys: 1, rate: 2/2min, burst: 2"):          nil,
		degradeRule("name: r, per: user, max_keys: 1, error_count: 2, open_for: 1h"): errBoom,
	} {
		bubble(t, document, func(t *testing.T) {
			r := newRig(t, document)
			equal(t, "passed", r.offer("A", 9, result, user("first")), 2)
			time.Sleep(time.Second)
			equal(t, "passed in overflow", r.offer("A", 9, result, user("late")), 2)
			equal(t, "Overflow", r.usage("r", "A", user("late")).Overflow, true)
			mentions(t, r.Reset("r", "A", user("late")), "max_keys")
			r.blocks("A", user("first"))
			equal(t, "Keys", r.rule("r").Keys, 1)

			must(t, r.Reset("r", "A", user("first")))
			time.Sleep(time.Second)
			r.blocks("A", user("late"))
			must(t, r.Reset("r", "A", user("late")))
			equal(t, "passed after its own reset", r.offer("A", 9, result, user("late")), 2)
			equal(t, "Overflow once there is room", r.usage("r", "A", user("late")).Overflow, false)
			equal(t, "Keys", r.rule("r").Keys, 1)
		})
	}
	bubble(t, "calls in flight", func(t *testing.T) {
		r := newRig(t, flowRule("concurrency: 2, per: user, max_keys: 1"))
		first, late := r.hold("A", 2, 3, user("first")), r.hold("A", 2, 3, user("late"))
		exitAll(first)
		time.Sleep(time.Hour)
		r.blocks("A", user("late"))
		exitAll(late)
		r.hold("A", 2, 3, user("late"))
	})
}

func TestMaxKeysIsForTheWholeRule(t *testing.T) {
	for _, resources := range []string{"[A, B]", "'*'"} {
		bubble(t, resources, func(t *testing.T) {
			r := newRig(t, "flow: [{name: r, resource: "+resources+", rate: 1/min, per: user, max_keys: 50}]")
			for round := range 2 {
				passed := 0
				for i := range 100 {
					passed += r.offer("A", 2, nil, user(100*round+i)) + r.offer("B", 2, nil, user(100*round+i))
				}
				between(t, "passed", passed, 180, 200) // few of so many overflow states are hit twice
				equal(t, "Keys", r.rule("r").Keys, 50)
				equal(t, "the first key overflows", r.usage("r", "A", user(100*round)).Overflow, false)
				time.Sleep(time.Minute) // now all are as good as new, and make room
			}
		})
	}
}

func TestShownKeys(t *testing.T) {
	for call, want := range map[string]string{
		"ip=192.0.2.1 user=ann":        "192.0.2.1,ann",
		"ip=::ffff:192.0.2.1 user=ann": "192.0.2.1,ann",
		"ip=2001:db8::7":               "2001:db8::/64,",
	} {
		r := newRig(t, flowRule("qps: 0, per: [ip, user], show_keys: true"))
		equal(t, "Key of "+call, r.blocks("A", attrs(call)...).Key, want)
	}

	r := newRig(t, degradeRule("error_count: 1, per: user, show_keys: true"))
	r.offer("A", 1, errBoom, user("ann"))
	equal(t, "Key of a breaker's block", r.blocks("A", user("ann")).Key, "ann")
	equal(t, "Key of its event", r.eventsOf(spillway.BreakerChanged)[0].Key, "ann")
}

func TestMostBlockedKeys(t *testing.T) {
	r := newRig(t, flowRule("name: r, qps: 0, per: user, show_keys: true"))
	var want []spillway.KeyCount
	for n := 1; n <= 12; n++ {
		r.offer("A", n, nil, user(n))
		want = slices.Insert(want, 0, spillway.KeyCount{Key: fmt.Sprint(n), Blocked: int64(n)})
	}
	if got := r.rule("r").MostBlocked; !slices.Equal(got, want[:10]) {
		t.Errorf("MostBlocked = %v, want %v", got, want[:10])
	}

	for i := range 2000 {
		r.offer("A", 1, nil, user(100+i))
		r.offer("A", 1, nil, user("hot"))
	}
	top := r.rule("r").MostBlocked[0]
	equal(t, "the most blocked among many", top.Key, "hot")
	between(t, "its count", top.Blocked, 1000, 2000)
}

func TestUsageAndReset(t *testing.T) {
	for name, rule := range hundredAtOnce {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, "flow: [{name: r, resource: '*', per: user, "+rule+"}]")
			fresh := spillway.Usage{Quota: entry.Quota{Limit: 100, Remaining: 100}}
			equal(t, "unused", r.usage("r", "A", user("ann")), fresh)
			equal(t, "Keys", r.rule("r").Keys, 0)

			r.admits("A", 100, 100, user("ann"))
			r.admits("A", 100, 100, user("bob"))
			r.admits("B", 100, 100, user("ann"))
			spent := spillway.Usage{Quota: entry.Quota{Limit: 100, Reset: time.Second}, Used: 100}
			equal(t, "spent", r.usage("r", "A", user("ann")), spent)

			must(t, r.Reset("r", "A", user("ann")))
			equal(t, "reset", r.usage("r", "A", user("ann")), fresh)
			r.admits("A", 100, 101, user("ann"))
			r.blocks("A", user("bob"))
			equal(t, "another resource", r.usage("r", "B", user("ann")), spent)
		})
	}
}

func TestResetClosesABreaker(t *testing.T) {
	plainAndKeyed(t, "breaker", func(t *testing.T, more string) {
		r := newRig(t, degradeRule("name: b, error_count: 2"+more))
		for range 2 {
			equal(t, "passed", r.offer("A", 9, errBoom, user("ann")), 2)
			must(t, r.Reset("b", "A", user("ann")))
		}
		changes := r.eventsOf(spillway.BreakerChanged)
		equal(t, "changes", len(changes), 4)
		equal(t, "last state", changes[len(changes)-1].To, degrade.Closed)
	})
}

func TestUsageAndResetSayWhyNot(t *testing.T) {
	r := newRig(t, "{flow: [{name: pool, resource: A, concurrency: 3}], access: [{name: door, resource: A, deny: {a: b}}]}")
	for _, c := range [][3]string{{"none", "A", "no rule"}, {"pool", "B", "does not match"}, {"door", "A", "neither"}} {
		_, err := r.Usage(c[0], c[1])
		mentions(t, err, c[0], c[2])
		mentions(t, r.Reset(c[0], c[1]), c[0], c[2])
	}
	r.hold("A", 2, 2)
	mentions(t, r.Reset("pool", "A"), "in flight")
	equal(t, "usage", r.usage("pool", "A"), spillway.Usage{Quota: entry.Quota{Limit: 3, Remaining: 1}, Used: 2})
}

func TestOverflowBreakerClosesOnceThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const document = "degrade: [{name: b, resource: A, per: user, consecutive_errors: 1, open_for: 1s, max_keys: "
		r := newRig(t, document+"1}]")
		for i := range 1000 {
			r.offer("A", 1, errBoom, user(i))
		}
		r.load(document + "1000000}]")
		advance(time.Second)

		passed := 0
		for i := range 5000 {
			passed += r.offer("A", 1, nil, user(-1-i))
		}
		equal(t, "calls of new keys that passed", passed, 5000)
	})
}
