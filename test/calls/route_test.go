package spillway_test

import (
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestRespellingARouteKeepsItsCount(t *testing.T) {
	for _, rest := range []string{`", rate: 3/h`, `", per: user, rate: 3/h`, `/*", rate: 3/h`} {
		bubble(t, rest, func(t *testing.T) {
			const routed = "GET /users/{uid}"
			resource, alice := routed, entry.Attr("user", "alice")
			if rest[0] == '/' {
				resource += "/orders"
			}
			r := newRig(t, `flow: [{resource: "GET /users/{id}`+rest+`}]`)
			r.admits(resource, 2, 2, alice)
			r.load(`flow: [{resource: "get /users/:name` + rest + `}]`)
			r.admits(resource, 1, 2, alice)
			r.load(`flow: [{resource: other, qps: 1}]`)
			r.admits(resource, 2, 2, alice)
		})
	}
}

func TestBarePathFollowsReloadsUnderEveryMethod(t *testing.T) {
	r := newRig(t, "flow: []")
	r.admits("POST /login", 1, 1)
	r.load("flow: [{name: login, resource: /login, rate: 4/h}, {resource: [/login, GET /login], rate: 5/h}]")
	for _, resource := range []string{"POST /login", "GET /login", "/login"} {
		r.admits(resource, 1, 1)
	}
	usage, err := r.Usage("login", "PUT /login")
	equal(t, "error", err, nil)
	equal(t, "remaining", usage.Remaining, 1)
	r.admits("PUT /login", 1, 2)
	r.admits("/Login", 2, 2) // a call that is no request has its exact name
	r.load("flow: []")
	r.admits("PUT /login", 2, 2)
}

func TestRoutesHaveTheirRulesWhenTheTableOfResourcesIsFull(t *testing.T) {
	r := newRig(t, `flow: [{resource: "/a/:id", rate: 2/h}]`, spillway.WithMaxResources(0))
	r.admits("other", 1, 1)
	r.admits("GET /a/{x}", 1, 1)
	r.admits("PUT /a/{y}", 1, 2)
}

func TestRequestWithSeveralRoutesIsOneCallUnderTheRulesOfEach(t *testing.T) {
	r := newRig(t, `
flow:
  - {name: me, resource: GET /users/me, rate: 2/h}
  - {name: others, resource: "GET /users/{id}", rate: 3/h}
  - {name: all, resource: "*", shared: true, concurrency: 1}`)
	both := r.Route("GET", "/users/ME")
	r.admits(both, 2, 2)
	equal(t, "rule", r.blocks(both).Rule, "me")
	r.admits("GET /users/{id}", 1, 2)
	equal(t, "passed", r.Stats("GET /users/me").Passed, 2)
	equal(t, "resources", len(r.Resources()), 2)
}

func TestOddSpellingWinsNoFavor(t *testing.T) {
	r := newRig(t, `
flow:
  - {resource: "GET /api/*", default: true, rate: 1/h}
  - {resource: [GET /api/a, GET /api/b], rate: 100/h}`)
	r.admits(r.Route("GET", "/api/costly/%2e%2e/a"), 1, 2)
	r.admits(r.Route("GET", "/api/costly/%2e%2e/b"), 0, 1)
	r.admits(r.Route("GET", "/api/a"), 2, 2)
}

func TestRegularExpressionIsReportedWhenItMissesARequest(t *testing.T) {
	const rules = `flow: [{name: lone, resource: "regex:GET /v[0-9]/.*", qps: 0}, {name: served, resource: "regex:/x/.*", qps: 0}, {resource: "/x/*", qps: `
	r := newRig(t, rules+"1}]")
	r.blocks(r.Route("GET", "/x/a"))
	r.Route("GET", "/other")
	equal(t, "reports", len(r.eventsOf(spillway.RouteShadowed)), 0)

	r.Route("GET", "/v1/a")
	r.load(rules + "2}]") // the same trouble is no news
	r.Route("GET", "/v2/a")
	events := r.eventsOf(spillway.RouteShadowed)
	if len(events) != 1 || events[0].Rule != "lone" || events[0].Resource != "unmatched" {
		t.Errorf("got %+v", events)
	}
}

func TestMatchedTellsWhichRulesHaveApplied(t *testing.T) {
	const others = `
  - {name: pattern, resource: "a*", concurrency: 5}
  - {name: elsewhere, resource: b, qps: 5}
  - {name: if-free, resource: a, when: {plan: free}, rate: 5/min, reserve: 20%}
  - {name: if-pro, resource: a, when: {plan: pro}, qps: 5}
  - {name: default, resource: a, default: true, qps: 5}
degrade: [{name: breaker, resource: a, error_count: 5}]
access: [{name: ban, resource: a, deny: {plan: banned}}]
priority: [{name: low, resource: a, when: {plan: free}, level: low}]
`
	r := newRig(t, "flow:\n  - {name: edited, resource: a, unless: {plan: x}, concurrency: 9}"+others)
	matched := func() (names []string) {
		for _, rule := range r.Rules() {
			if rule.Matched {
				names = append(names, rule.Name)
			}
		}
		return names
	}
	same(t, "before any call", matched(), nil)
	r.admits("a", 1, 1, entry.Attr("plan", "free"))
	all := []string{"low", "ban", "breaker", "if-free", "edited", "pattern"}
	same(t, "after a call", matched(), all)
	r.load("flow:\n  - {name: edited, resource: a, unless: {plan: x}, concurrency: 8}" + others)
	same(t, "with a new limit", matched(), all)
	r.load("flow:\n  - {name: edited, resource: a, unless: {plan: y}, concurrency: 8}" + others)
	same(t, "with a new condition", matched(), []string{"low", "ban", "breaker", "if-free", "pattern"})
}
