package spillway_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestResourcePatterns(t *testing.T) {
	for pattern, c := range map[string]struct{ matches, misses []string }{
		`api`:                        {[]string{"api"}, []string{"API", "api2", "my api"}},
		`"*"`:                        {[]string{"a", "GET /a/b", "a\nb", spillway.OtherResources}, nil},
		`GET /api/*`:                 {[]string{"GET /api/", "GET /api/a/b"}, []string{"GET /api", "POST /api/a"}},
		`"*.png"`:                    {[]string{".png", "a.b.png"}, []string{"apng", "a.pngs"}},
		`ab*b*ba`:                    {[]string{"abbba", "ab-b-ba"}, []string{"aba", "abba"}},
		`a\*`:                        {[]string{"a*"}, []string{"a", "ab", `a\*`}},
		`"regex:a|b+"`:               {[]string{"a", "bbb"}, []string{"ab", "ba", "a\n"}},
		`[a, b]`:                     {[]string{"a", "b"}, []string{"ab", "a, b"}},
		`[a, b*, "regex:c[0-9]"]`:    {[]string{"a", "bee", "c1"}, []string{"aa", "c12"}},
		`[ab, a*, "*b", "regex:.b"]`: {[]string{"ab"}, []string{"ba"}}, // four matches take one permit
	} {
		bubble(t, pattern, func(t *testing.T) {
			r := newRig(t, "flow: [{rate: 2/h, resource: "+pattern+"}]")
			for _, name := range c.matches {
				r.admits(name, 2, 3)
				equal(t, "Resource", r.blocks(name).Resource, name)
			}
			for _, name := range c.misses {
				r.admits(name, 3, 3)
			}
		})
	}
}

func TestEveryMatchingRuleApplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow:
  - {name: exact, resource: ab, rate: 9/h}
  - {name: prefix, resource: a*, rate: 3/h}
  - {name: all, resource: "*", rate: 5/h, shared: true}`)
		r.admits("ab", 3, 9)
		equal(t, "rule", r.blocks("ab").Rule, "prefix")
		r.admits("z", 2, 9)
		equal(t, "rule", r.blocks("ac").Rule, "all")
	})
}

func TestSharedRuleHasOneState(t *testing.T) {
	for _, resources := range []string{"[a1, a2]", "a*", "[a1, '*2']"} {
		bubble(t, resources, func(t *testing.T) {
			shared := "resource: " + resources + ", shared: true, "
			r := newRig(t, "flow: [{"+shared+"rate: 3/h, per: user}]")
			r.admits("a1", 2, 2, user("ann"))
			r.admits("a2", 1, 2, user("ann"))
			r.admits("a2", 3, 4, user("bob"))

			r = newRig(t, "flow: [{"+shared+"concurrency: 3}]")
			held := r.hold("a1", 2, 2)
			r.hold("a2", 1, 2)
			exitAll(held)
			r.hold("a2", 2, 3)

			r = newRig(t, "degrade: [{"+shared+"error_count: 2}]")
			r.offer("a1", 1, errBoom)
			r.offer("a2", 1, errBoom)
			for _, name := range []string{"a1", "a2"} {
				equal(t, "Resource", r.blocks(name).Resource, name)
			}
		})
	}
}

func TestRuleHoldsBeyondTheCapOnResources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = "{resource: 'id *', rate: 1/min}"
		r := newRig(t, "flow: ["+each+"]")
		tracked := 0
		for i := range 100_000 {
			name := fmt.Sprint("id ", i)
			r.admits(name, 1, 1)
			if i < 20_000 {
				tracked += int(r.Stats(name).Passed)
			}
		}
		between(t, "resources with statistics", tracked, 9_999, 10_000)
		equal(t, "pooled", r.Stats(spillway.OtherResources).Passed, int64(100_000-tracked))
		equal(t, "Resource", r.blocks("id 99999").Resource, "id 99999")
		r.admits("no rule", 2, 2)

		r.load("flow: [" + each + ", {resource: new, rate: 1/min}, {resource: late*, rate: 1/min}]")
		r.admits("new", 1, 2)
		r.admits("later", 1, 2)
		r.blocks("id 99998")
	})
}

func TestDefaultYieldsOnlyToRulesOfItsKind(t *testing.T) {
	const fallback = "{resource: '*', rate: 2/h, default: true}"
	for other, want := range map[string]int{
		"resource: A, rate: 5/h":                       5,
		"resource: A*, qps: 5, burst: 5":               5,
		"resource: A, rate: 5/h, when: {plan: paid}":   5,
		"resource: A, rate: 5/h, when: {plan: free}":   2,
		"resource: A, rate: 5/h, unless: {plan: paid}": 2,
		"resource: B, rate: 5/h":                       2,
		"resource: A, concurrency: 5":                  2,
		"resource: A, rate: 5/h, per: plan":            2,
		"resource: A, rate: 5/h, shared: true":         2,
		"resource: A, rate: 5/h, default: true":        2,
		"resource: A, rate: 5/h, dry_run: true":        2,
		"resource: A, rate: 5/h, relate: B":            2,
	} {
		bubble(t, other, func(t *testing.T) {
			r := newRig(t, "flow: ["+fallback+", {"+other+"}]")
			r.admits("A", want, 9, attrs("plan=paid")...)
			r.admits("Z", 2, 9)
		})
	}
	bubble(t, "breakers", func(t *testing.T) {
		r := newRig(t, "degrade: [{resource: '*', error_count: 2, default: true}, {resource: A, error_count: 5}]")
		equal(t, "failures of A", r.offer("A", 9, errBoom), 5)
		equal(t, "failures of Z", r.offer("Z", 9, errBoom), 2)
	})
	bubble(t, "comes back when the other rule goes", func(t *testing.T) {
		r := newRig(t, "flow: ["+fallback+", {resource: A, qps: 5}]")
		r.admits("A", 1, 1)
		r.load("flow: [" + fallback + "]")
		between(t, "passed", r.offer("A", 9, nil), 1, 2)
	})
}

func TestConditions(t *testing.T) {
	// Calls are separated by commas; the empty one has no attributes.
	for condition, c := range map[string]struct{ applies, exempt string }{
		"when: {plan: free}":                    {"plan=free", "plan=Free, Plan=free, plan=freed, plan=,"},
		"when: {plan: [a, b*, 'regex:c+']}":     {"plan=a, plan=bee, plan=ccc", "plan=aa, plan=cd"},
		"when: {plan: '*'}":                     {"plan=x", "plan=,"},
		"when: {plan: 'regex:.*'}":              {"plan=x", "plan=,"},
		"when: {plan: a, zone: b}":              {"plan=a zone=b", "plan=a, zone=b, plan=a zone=c"},
		"when: {plan: a}, unless: {user: root}": {"plan=a, plan=a user=ann", "plan=a user=root, user=ann"},
		"unless: {plan: a, zone: b}":            {"plan=a, zone=b,", "plan=a zone=b"},
		"when: {plan: b}":                       {"plan=a plan=b", "plan=b plan=a"},
		"when: {header.X-Plan: a}":              {"header.x-plan=a, header.X-PLAN=a", "header.X-Plan=A, x-plan=a"},
		"when: {query.Plan: a}":                 {"query.Plan=a", "query.plan=a"},
		"when: {ip: 10.1.0.0/16}":               {"ip=10.1.0.0, ip=10.1.255.255, ip=::ffff:10.1.2.3", "ip=10.2.0.0, ip=unknown,"},
		"when: {ip: '2001:db8::/32'}":           {"ip=2001:DB8:0::1, ip=2001:db8::1%eth0", "ip=2001:db9::1, ip=32.1.13.184"},
		"when: {ip: ['::1', 192.0.2.*]}":        {"ip=0:0::1, ip=192.0.2.7", "ip=::2, ip=192.0.20.7"},
		"when: {peer: 10.0.0.0/8}":              {"peer=10.0.0.0/8", "peer=10.0.0.1"},
	} {
		for _, document := range []string{flowRule("qps: 0, " + condition), degradeRule("switched_off: true, " + condition)} {
			t.Run(document, func(t *testing.T) {
				r := newRig(t, document)
				for want, calls := range map[bool]string{true: c.applies, false: c.exempt} {
					for call := range strings.SplitSeq(calls, ",") {
						equal(t, "applies to {"+call+"}", r.call("A", nil, attrs(call)...) != nil, want)
						_, err := r.Entry(entry.NewContext(t.Context(), attrs(call)...), "A")
						equal(t, "applies under the context {"+call+"}", err != nil, want)
					}
				}
			})
		}
	}
}

func TestExemptCallsAreNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow: [{resource: A, rate: 2/h, unless: {user: root}}]
degrade: [{resource: A, error_count: 1, unless: {user: root}}]`)
		equal(t, "passed", r.offer("A", 9, errBoom, user("root")), 9)
		r.admits("A", 2, 9)
	})
}

func TestContextAttributes(t *testing.T) {
	r := newRig(t, flowRule("qps: 0, when: {plan: free, direction: inbound}"))
	outer := entry.NewContext(t.Context(), entry.Inbound(), entry.Attr("plan", "free"))
	derived, cancel := context.WithCancel(entry.NewContext(outer, user("ann")))
	defer cancel()
	for name, c := range map[string]struct {
		ctx     context.Context
		own     []entry.Option
		blocked bool
	}{
		"are inherited":             {derived, nil, true},
		"give way to inner ones":    {entry.NewContext(outer, attrs("plan=paid")...), nil, false},
		"give way to the call's":    {outer, attrs("plan=paid"), false},
		"add to the call's":         {entry.NewContext(t.Context(), entry.Inbound()), attrs("plan=free"), true},
		"do not include the weight": {entry.NewContext(outer, entry.Weight(0)), nil, true},
	} {
		_, err := r.Entry(c.ctx, "A", c.own...)
		equal(t, name+": blocked", err != nil, c.blocked)
	}
	r.admits("A", 1, 1) // nothing lingers from the calls before
}

func TestARuleForEachTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flows, access, levels []string
		for i := range 20 {
			flows = append(flows, fmt.Sprintf("{resource: A, when: {tenant: [t%d, alias%[1]d], plan: paid}, rate: %d/h}", i, i+2))
			access = append(access, fmt.Sprintf("{resource: A, deny: {user: u%d}}", i))
			levels = append(levels, fmt.Sprintf("{resource: B, when: {tenant: t%d}, level: %s}", i, []string{"low", "high"}[i%2]))
		}
		r := newRig(t, fmt.Sprintf(`
flow: [%s, {resource: A, default: true, rate: 1/h}, {resource: A, when: {tenant: "*9"}, rate: 3/h}, {resource: B, concurrency: 1, reserve: 100%%}]
access: [%s]
priority: [%s, {resource: B, when: {user: boss}, level: high}]`,
			strings.Join(flows, ", "), strings.Join(access, ", "), strings.Join(levels, ", ")))
		tenant, paid := func(name string) entry.Option { return entry.Attr("tenant", name) }, entry.Attr("plan", "paid")

		equal(t, "reason", r.blocks("A", tenant("t5"), paid, entry.Attr("user", "u7")).Reason, entry.ReasonAccess)
		r.admits("A", 4, 4, tenant("t5"), paid)
		r.admits("A", 3, 30, tenant("alias5"), paid)
		r.admits("A", 3, 30, tenant("t19"), paid)
		r.admits("A", 1, 30, tenant("t6"))
		r.admits("A", 0, 30, tenant("stranger"), paid)
		r.admits("A", 0, 30)

		r.admits("B", 1, 1, tenant("t3"))
		r.admits("B", 0, 1, tenant("t4"))
		r.admits("B", 1, 1, tenant("t4"), entry.Attr("user", "boss"))
	})
}

func TestARuleForEachNetwork(t *testing.T) {
	flows := []string{"{resource: A, default: true, rate: 1/h}", "{resource: A, when: {ip: 10.9.0.0/16}, rate: 2/h}"}
	for i := range 10 {
		flows = append(flows, fmt.Sprintf(`{resource: A, when: {ip: [10.%d.0.0/24, 10.%[1]d.0.7, "2001:db8:%[1]d::/48"]}, rate: 6/h}`, i))
	}
	r := newRig(t, "flow: ["+strings.Join(flows, ", ")+"]")
	for _, c := range []struct {
		ip           string
		want, offers int
	}{
		{"10.3.0.7:443", 2, 2},
		{"::ffff:10.3.0.8", 2, 2},
		{"[2001:DB8:3::1]:80", 2, 9},
		{"10.9.0.1", 2, 9},
		{"10.3.1.1", 1, 9},
		{"unknown", 0, 9},
	} {
		r.admits("A", c.want, c.offers, entry.Attr("ip", c.ip))
	}
}
