package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func resourceNames(t *testing.T, target Target) {
	s := start(t, target, "flow: []", App{})
	for _, c := range []struct{ method, path, want string }{
		{"GET", "/work?x=1", work},
		{"GET", "/users/7", "GET /users/{id}"},
		{"HEAD", "/users/7", "GET /users/{id}"},
		{"DELETE", "/users/7", "DELETE /users/{id}"},
		{"GET", "/work/nothing", route.Unmatched},
		{"POST", "/nothing", route.Unmatched},
	} {
		s.do(c.method, c.path)
		check.Same(t, c.method+" "+c.path, s.resources(), map[string]bool{c.want: true})
	}

	check.Same(t, "catch-all", s.get("/files/a/b").StatusCode, http.StatusCreated)
	seen := s.resources()
	check.Same(t, "resources of a catch-all", len(seen), 1)
	only(t, seen, "GET /files/{rest...}", "GET /files/*")

	// Routers differ in whether they serve a method that they have never heard of.
	for _, method := range []string{"PROPFIND", "BREW", "X1"} {
		served := s.do(method, "/work").StatusCode == http.StatusCreated
		seen := s.resources()
		if served {
			check.Same(t, method, seen, map[string]bool{"OTHER /work": true})
		} else {
			only(t, seen, "OTHER /work", route.Unmatched)
		}
	}
}

func spellings(t *testing.T, target Target) {
	s := start(t, target, `flow: [{resource: ["GET /admin", "GET /users/{id}"], qps: 0}]`, App{})
	check.Same(t, "usual spelling", s.get("/admin").StatusCode, http.StatusTooManyRequests)
	for _, path := range []string{
		"/admin", "//admin", "/admin/", "/admin//", "/./admin", "/x/../admin", "/ADMIN", "/%61dmin", "/admin?x", "/admin;x", "/x/%2e%2e/admin",
		"/users/1/", "/Users/1", "/users//1", "/users/a%2Fb", "/%75sers/a%2Fb", "/users/%2e%2e", "/users/..", "/users/%2F", "/users/%ff",
		"/;x/admin", "/x/..;/admin", "/admin%2F", "/users;x/1", "/users/1;x=2",
	} {
		for _, method := range []string{"GET", "HEAD", "get"} {
			s.do(method, path)
			check.Same(t, "runs after "+method+" "+path, s.runs["/admin"].Swap(0)+s.runs["/users/{id}"].Swap(0), 0)
		}
	}
	only(t, s.resources(), "GET /admin", "GET /users/{id}", route.Unmatched)
}

func manyPaths(t *testing.T, target Target) {
	s := start(t, target, `flow: [{resource: "GET /users/{id}", rate: 10/min}]`, App{})
	for i := range 4 * maxResources {
		s.get(fmt.Sprint("/users/", i))
		s.get(fmt.Sprint("/unknown", i))
	}
	check.Same(t, "runs", s.runs["/users/{id}"].Load(), 10)
	check.Same(t, "resources", s.resources(), map[string]bool{"GET /users/{id}": true, route.Unmatched: true})

	// Nor does a Guard that is full of names overlook a new rule.
	for i := range 4 * maxResources {
		e, err := s.guard.Entry(t.Context(), fmt.Sprint("name", i))
		check.Must(t, err)
		e.Exit()
	}
	check.Must(t, s.guard.Load(rig.Parse(t, `flow: [{resource: "GET /work", rate: 1/min}]`)))
	check.Same(t, "passed under a new rule", s.passes(2, func(int) []string { return nil }), 1)
}

func exemptions(t *testing.T, target Target) {
	for name, document := range map[string]string{
		"unless": `flow: [{resource: "*", qps: 0, unless: {path: "/files/public/*"}}]`,
		"allow":  `access: [{resource: "*", allow: {path: "/files/public/*"}}]`,
	} {
		s := start(t, target, document, App{})
		check.Same(t, name+", plain", s.get("/files/public/a").StatusCode, http.StatusCreated)
		for _, path := range []string{
			"/files/secret", "/files/public/../secret", "/files/public/%2e%2e/secret", "/files/public/..%2Fsecret",
			"/files/secret/../public/a", "/files/secret/%2e%2e/public/a", "/files/public%2Fa",
		} {
			// A proxy may refuse the path, or resolve it so that the handler gets the exempt one.
			s.next(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
			a := s.get(path)
			if !slices.Contains([]int{limited, denied, http.StatusBadRequest}, a.StatusCode) && a.body != "/files/public/a" {
				t.Errorf("%s, %s: got %d for %s, want a block", name, path, a.StatusCode, a.body)
			}
		}
	}
}
