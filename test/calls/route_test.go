package calls

import (
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestRespellingARouteKeepsItsCount(t *testing.T) {
	for _, rest := range []string{`", rate: 3/h`, `", per: user, rate: 3/h`, `/*", rate: 3/h`} {
		rig.Bubble(t, rest, func(t *testing.T) {
			const routed = "GET /users/{uid}"
			resource, alice := routed, entry.Attr("user", "alice")
			if rest[0] == '/' {
				resource += "/orders"
			}
			r := rig.New(t, `flow: [{resource: "GET /users/{id}`+rest+`}]`)
			r.Admits(resource, 2, 2, alice)
			r.MustLoad(`flow: [{resource: "get /users/:name` + rest + `}]`)
			r.Admits(resource, 1, 2, alice)
			r.MustLoad(`flow: [{resource: other, qps: 1}]`)
			r.Admits(resource, 2, 2, alice)
		})
	}
}

func TestBarePathFollowsReloadsUnderEveryMethod(t *testing.T) {
	r := rig.New(t, "flow: []")
	r.Admits("POST /login", 1, 1)
	r.MustLoad("flow: [{name: login, resource: /login, rate: 4/h}, {resource: [/login, GET /login], rate: 5/h}]")
	for _, resource := range []string{"POST /login", "GET /login", "/login"} {
		r.Admits(resource, 1, 1)
	}
	usage, err := r.Usage("login", "PUT /login")
	check.Equal(t, "error", err, nil)
	check.Equal(t, "remaining", usage.Remaining, 1)
	r.Admits("PUT /login", 1, 2)
	r.Admits("/Login", 2, 2) // a call that is no request has its exact name
	r.MustLoad("flow: []")
	r.Admits("PUT /login", 2, 2)
}

func TestRoutesHaveTheirRulesWhenTheTableOfResourcesIsFull(t *testing.T) {
	r := rig.New(t, `flow: [{resource: "/a/:id", rate: 2/h}]`, spillway.WithMaxResources(0))
	r.Admits("other", 1, 1)
	r.Admits("GET /a/{x}", 1, 1)
	r.Admits("PUT /a/{y}", 1, 2)
}

func TestRequestWithSeveralRoutesIsOneCallUnderTheRulesOfEach(t *testing.T) {
	r := rig.New(t, `
flow:
  - {name: me, resource: GET /users/me, rate: 2/h}
  - {name: others, resource: "GET /users/{id}", rate: 3/h}
  - {name: all, resource: "*", shared: true, concurrency: 1}`)
	both := r.Route("GET", "/users/ME")
	r.Admits(both, 2, 2)
	check.Equal(t, "rule", r.Blocks(both).Rule, "me")
	r.Admits("GET /users/{id}", 1, 2)
	check.Equal(t, "passed", r.Stats("GET /users/me").Passed, 2)
	check.Equal(t, "resources", len(r.Resources()), 2)
}

func TestOddSpellingWinsNoFavor(t *testing.T) {
	r := rig.New(t, `
flow:
  - {resource: "GET /api/*", default: true, rate: 1/h}
  - {resource: [GET /api/a, GET /api/b], rate: 100/h}`)
	r.Admits(r.Route("GET", "/api/costly/%2e%2e/a"), 1, 2)
	r.Admits(r.Route("GET", "/api/costly/%2e%2e/b"), 0, 1)
	r.Admits(r.Route("GET", "/api/a"), 2, 2)
}

func TestRegularExpressionIsReportedWhenItMissesARequest(t *testing.T) {
	const rules = `flow: [{name: lone, resource: "regex:GET /v[0-9]/.*", qps: 0}, {name: served, resource: "regex:/x/.*", qps: 0}, {resource: "/x/*", qps: `
	r := rig.New(t, rules+"1}]")
	r.Blocks(r.Route("GET", "/x/a"))
	r.Route("GET", "/other")
	check.Equal(t, "reports", len(r.EventsOf(spillway.RouteShadowed)), 0)

	r.Route("GET", "/v1/a")
	r.MustLoad(rules + "2}]") // the same trouble is no news
	r.Route("GET", "/v2/a")
	events := r.EventsOf(spillway.RouteShadowed)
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
	r := rig.New(t, "flow:\n  - {name: edited, resource: a, unless: {plan: x}, concurrency: 9}"+others)
	matched := func() (names []string) {
		for _, rule := range r.Rules() {
			if rule.Matched {
				names = append(names, rule.Name)
			}
		}
		return names
	}
	check.Same(t, "before any call", matched(), nil)
	r.Admits("a", 1, 1, entry.Attr("plan", "free"))
	all := []string{"low", "ban", "breaker", "if-free", "edited", "pattern"}
	check.Same(t, "after a call", matched(), all)
	r.MustLoad("flow:\n  - {name: edited, resource: a, unless: {plan: x}, concurrency: 8}" + others)
	check.Same(t, "with a new limit", matched(), all)
	r.MustLoad("flow:\n  - {name: edited, resource: a, unless: {plan: y}, concurrency: 8}" + others)
	check.Same(t, "with a new condition", matched(), []string{"low", "ban", "breaker", "if-free", "pattern"})
}
