package spillway_test

import (
	"fmt"
	"testing"

	"github.com/spillway-go/spillway"
)

func TestRuleIsReportedExactlyIfARivalSpellingTakesItsRequests(t *testing.T) {
	for _, c := range []struct {
		resource, rival, path string
		shadowed              bool
	}{
		{`"GET /u/{id}"`, "GET /u/{name}", "/u/7", true},
		{`"* /u/{id}"`, "GET /u/{name}", "/u/7", true},
		{`"GET /u/{id}/*"`, "GET /u/{name}/*", "/u/7/x", true},
		{`["GET /login", "GET /x*"]`, "GET /login/", "/login", true},
		{`["GET /login", "GET /login/"]`, "GET /login/", "/login", false},
		{`"* /u/{id}"`, "GET /u/{id}", "/u/7", false},
		{`"GET /u/*"`, "GET /u/{rest...}", "/u/7", false},
		{`"GET /u/{id}"`, "POST /u/{name}", "/u/7", false},
	} {
		bubble(t, fmt.Sprint(c), func(t *testing.T) {
			document := func(qps int) string {
				return fmt.Sprintf("flow: [{name: r, resource: %s, qps: 0}, {resource: %q, qps: %d}]", c.resource, c.rival, qps)
			}
			r := newRig(t, document(5))
			equal(t, "reports while a router names the routes", len(r.eventsOf(spillway.RouteShadowed)), 0)
			resource := r.Route("GET", c.path)
			equal(t, "the rule is passed by", r.call(resource, nil) == nil, c.shadowed)

			r.load(document(6)) // the same trouble is no news
			r.Route("GET", c.path)
			var got, want []string
			for _, e := range r.eventsOf(spillway.RouteShadowed) {
				got = append(got, e.Rule+" "+e.Resource)
			}
			if c.shadowed {
				want = []string{"r " + resource}
			}
			same(t, "reports", got, want)
			equal(t, "log lines", r.logs.FilterMessage(string(spillway.RouteShadowed)).Len(), len(want))
		})
	}
}
