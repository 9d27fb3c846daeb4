package conformance

import (
	"net/http"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// statuses fails the test unless requests, given as methods and targets by turns, get these.
func (s *site) statuses(what string, requests []string, want ...int) {
	s.t.Helper()
	var got []int
	for i := 0; i < len(requests); i += 2 {
		got = append(got, s.do(requests[i], requests[i+1]).StatusCode)
	}
	check.Same(s.t, what, got, want)
}

const (
	passed  = http.StatusCreated
	limited = http.StatusTooManyRequests
	denied  = http.StatusForbidden
)

func routesAsWritten(t *testing.T, target Target) {
	for _, rule := range []string{
		`resource: "GET /users/{name}", per: param.name`,
		`resource: "get /users/:user", per: param.user`,
		`resource: "GET:/users/:id", per: param.id`,
		`resource: "/users/<int:n>", per: param.n`,
		`resource: ["/work", "* /users/{name:[0-9]+}"], per: param.name`,
		`resource: "/users/*", per: path, when: {method: get, host: "127.0.0.1"}`,
	} {
		s := start(t, target, "flow: [{rate: 1/h, "+rule+"}]", App{})
		s.statuses(rule, []string{"GET", "/users/7", "GET", "/users/7", "GET", "/users/8"}, passed, limited, passed)
	}
	for _, resource := range []string{"GET /files/*", "GET /files/{path...}", "/files/{*all}"} {
		s := start(t, target, "flow: [{rate: 1/h, resource: '"+resource+"'}]", App{})
		s.statuses(resource, []string{"GET", "/files/a/b", "GET", "/files/c"}, passed, limited)
	}

	s := start(t, target, `flow: [{resource: "GET /files/{path...}", per: param.path, rate: 1/h}]`, App{})
	s.statuses("a catch-all as a key", []string{"GET", "/files/a/b", "GET", "/files/a/c", "GET", "/files/a/b"}, passed, passed, limited)

	s = start(t, target, `
flow:
  - {resource: "GET /users/{a}", rate: 3/h}
  - {resource: "GET /users/:b", per: param.b, rate: 1/h}`, App{})
	s.statuses("two spellings", []string{"GET", "/users/1", "GET", "/users/1", "GET", "/users/2", "GET", "/users/3", "GET", "/users/4"},
		passed, limited, passed, passed, limited)
}

func barePaths(t *testing.T, target Target) {
	for _, rule := range []string{`resource: /work`, `resource: /work, per: ip`, `resource: "/wor*"`, `resource: "/wor*", per: ip`} {
		s := start(t, target, "flow: [{rate: 2/h, "+rule+"}]", App{})
		s.statuses(rule, []string{"GET", "/work", "POST", "/work", "PUT", "/work", "PUT", "/admin"}, passed, passed, limited, passed)
	}
}

// partsOfRoutes has rules on routes that no router of a target has.
func partsOfRoutes(t *testing.T, target Target) {
	for resource, paths := range map[string]struct{ meant, other string }{
		"/Work":                 {"/work", "/admin"},
		"GET /work/":            {"/work", "/admin"},
		"GET /users/7":          {"/users/7", "/users/8"},
		"/files/private/*":      {"/files/private/a", "/files/public/a"},
		"GET /files/{dir}/keys": {"/files/a/keys", "/files/a/b"},
	} {
		s := start(t, target, "flow: []", App{})
		s.statuses("before "+resource, []string{"GET", paths.meant}, passed)
		check.Must(t, s.guard.Load(rig.Parse(t, "flow: [{rate: 1/h, resource: '"+resource+"'}]")))
		s.statuses(resource, []string{"GET", paths.meant, "GET", paths.other, "GET", paths.meant}, passed, passed, limited)
	}

	s := start(t, target, `flow: [{resource: "/files/{user}/keys", per: param.user, rate: 1/h}]`, App{})
	s.statuses("its own parameter", []string{"GET", "/files/a/keys", "GET", "/files/b/keys", "GET", "/files/%61/keys"}, passed, passed, limited)

	if !target.RulesNameRoutes {
		s = start(t, target, `{flow: [{resource: /users/7, qps: 100}], access: [{resource: "*", deny: {param.id: "7"}}]}`, App{})
		s.statuses("the router's parameter", []string{"GET", "/users/7", "GET", "/users/8"}, denied, passed)
	}
}

func pathConditions(t *testing.T, target Target) {
	s := start(t, target, `access: [{resource: "*", deny: {path: "/files/secret/*"}}]`, App{})
	for _, path := range []string{"/files/secret/a", "/files/SECRET/a", "/files/secret;x/a", "/files//secret/a", "/files/%73ecret%2Fa"} {
		check.Same(t, path, s.get(path).StatusCode, denied)
	}
	check.Same(t, "another path", s.get("/files/secrets").StatusCode, passed)

	s = start(t, target, `flow: [{resource: "*", qps: 0, unless: {path: ["/files/docs/", "/files/café/*"]}}]`, App{})
	s.statuses("exemptions", []string{"GET", "/files/docs/", "GET", "/files/caf%C3%A9/a", "GET", "/files/DOCS/", "GET", "/files/docs;x/"},
		passed, passed, limited, limited)
}

func oddQueries(t *testing.T, target Target) {
	s := start(t, target, `access: [{resource: "*", deny: {query.debug: "1*"}}]`, App{})
	for _, query := range []string{"debug=1", "debug=1;x", "a=b;debug=1", "debug=1%", "debug=0;&debug=1"} {
		check.Same(t, query, s.get("/work?"+query).StatusCode, denied)
	}
	check.Same(t, "another value", s.get("/work?debug=0;x").StatusCode, passed)

	s = start(t, target, `flow: [{resource: "*", per: query.p, rate: 1/h}]`, App{})
	s.statuses("keys", []string{"GET", "/work?p=a;x", "GET", "/work?p=b;x", "GET", "/work?p=b;x", "GET", "/work?p=c", "GET", "/work?p=new;&p=c"},
		passed, passed, limited, passed, limited)
}
