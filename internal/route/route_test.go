package route_test

import (
	"testing"

	"github.com/spillway-go/spillway/internal/route"
)

func TestTableFindsTheMostSpecificRoute(t *testing.T) {
	table := route.NewTable([]string{
		"checkout", "regex:GET /re/.*", "GET /", "GET /users/me", "GET /users/{id}", "GET /users/{id}/orders", "GET /users/*",
		"GET /api/*", "GET /api/v2/*", "* /admin/*", "GET /img/{name}", "GET /img/*.png", "GET /files/{rest...}", "POST /slash/",
	})
	for _, c := range []struct{ method, path, want string }{
		{"GET", "", "GET /"},
		{"GET", "/users/me", "GET /users/me"},
		{"HEAD", "/users/7", "GET /users/{id}"},
		{"get", "//users/./x/../7/", "GET /users/{id}"},
		{"GET", "/users/me/orders", "GET /users/{id}/orders"},
		{"GET", "/users/7/other", "GET /users/*"},
		{"GET", "/api/", "GET /api/*"},
		{"GET", "/api/v1/a", "GET /api/*"},
		{"GET", "/api/v2/a", "GET /api/v2/*"},
		{"BREW", "/admin/a", "OTHER /admin/*"},
		{"GET", "/img/a.png", "GET /img/*.png"},
		{"GET", "/img/a.gif", "GET /img/{name}"},
		{"GET", "/files/a/b", "GET /files/{rest...}"},
		{"POST", "/slash", "POST /slash/"},
		{"POST", "/users/7", route.Unmatched},
		{"GET", "/apiary", route.Unmatched},
		{"GET", "/re/a", route.Unmatched},
		{"GET", "checkout", route.Unmatched},
	} {
		if got := table.Find(c.method, c.path); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.method, c.path, got, c.want)
		}
	}
}

func TestSpellings(t *testing.T) {
	const resource = "GET /users/{id}/files/{rest...}"
	names := route.Names{Spell: route.Braces}
	for i, c := range []struct{ got, want string }{
		{route.Param(resource, "/users/a%2Fb/files/c", true, "id"), "a/b"},
		{route.Param(resource, "/users/a%2Fb/files/c", false, "id"), "a%2Fb"},
		{route.Param(resource, "/users/7/files/c/d", true, "rest"), "c/d"},
		{route.Param(resource, "/users/7/files/c", true, "other"), ""},
		{route.Param("GET /*/{id}", "/a/b/c", true, "id"), ""},
		{route.Literal("/%75sers/a%2fb/%2e./."), "/users/a%2Fb/%2E%2E/%2E"},
		{route.Recase(resource, "/USERS/Ab/Files/C"), "/users/Ab/files/C"},
		{route.Recase(resource, "/Users"), "/users"},
		{names.Of("HEAD", `/users/:id/jobs\:run`), "GET /users/{id}/jobs:run"},
		{names.Of("BREW", "/pot"), "OTHER /pot"},
		{names.Of("GET", ""), route.Unmatched},
	} {
		if c.got != c.want {
			t.Errorf("case %d: got %q, want %q", i, c.got, c.want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		resource, subtree string
		want              bool
	}{
		{"GET /api/users", "GET /api/", true},
		{"GET /api/users", "GET /api/*", true},
		{"GET /api/*", "GET /api/", false},
		{"GET /other", "GET /api/", false},
	} {
		if got := route.Within(c.resource, c.subtree); got != c.want {
			t.Errorf("%s within %s: got %v", c.resource, c.subtree, got)
		}
	}
}
