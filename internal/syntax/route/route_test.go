package route_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/spillway-go/spillway/internal/syntax/route"
)

func TestTableFindsTheMostSpecificRoute(t *testing.T) {
	table := route.NewTable([]string{
		"checkout", "regex:GET /re/.*", "GET /", "GET /users/me", "GET /users/{id}", "GET /users/{id}/orders", "GET /users/*",
		"GET /api/*", "GET /api/v2/*", "* /admin/*", "GET /img/{name}", "GET /img/*.png", "GET /files/{rest...}", "POST /slash/",
		"/login", "put /teams/:team", "GET /v1/{name}:cancel", "GET /caf%C3%A9", "PATCH /{tenant}/admin", "PATCH /acme/*",
		"DELETE /twice", "DELETE /twice/", "DELETE /Twice",
	})
	for _, c := range []struct{ method, path, want string }{
		{"GET", "", "GET /"},
		{"GET", "/users/me", "GET /users/me"},
		{"HEAD", "/users/7", "GET /users/{id}"},
		{"HEAD", "/users/Alice/", "GET /users/{id}"},
		{"get", "//users/./x/../7/", "GET /users/{id} | GET /users/*"},
		{"GET", "/users/me/orders", "GET /users/{id}/orders"},
		{"GET", "/users/7/other", "GET /users/*"},
		{"GET", "/api/", "GET /api/*"},
		{"GET", "/api/v1/a", "GET /api/*"},
		{"GET", "/api/v2/a", "GET /api/v2/*"},
		{"BREW", "/admin/a", "OTHER /admin/*"},
		{"GET", "/img/a.gif", "GET /img/{name}"},
		{"GET", "/files/a/b", "GET /files/{rest...}"},
		{"POST", "/slash", "POST /slash/"},
		{"POST", "/users/7", route.Unmatched},
		{"GET", "/apiary", route.Unmatched},
		{"GET", "/re/a", route.Unmatched},
		{"GET", "checkout", route.Unmatched},

		// As people write routes.
		{"POST", "/login", "POST /login"},
		{"PUT", "/teams/7", "PUT /teams/{team}"},
		{"GET", "/v1/job7:cancel", "GET /v1/{name}:cancel"},
		{"GET", "/v1/job7", route.Unmatched},
		{"GET", "/caf%c3%a9", "GET /caf%C3%A9"},
		{"GET", "/CAFÉ", "GET /caf%C3%A9"},

		// As servers read paths.
		{"POST", "/LOGIN", "POST /login"},
		{"POST", "/login;jsessionid=1", "POST /login"},
		{"POST", "/%6cogin", "POST /login"},
		{"POST", "/login#x", "POST /login"},
		{"POST", "/;x/login//", "POST /login"},
		{"POST", "/public/..;/login", "POST /login"},
		{"POST", `/public\..\login`, "POST /login"},
		{"POST", "/admin%2Fusers", "POST /admin/*"},
		{"POST", "/%256cogin", route.Unmatched},
		{"POST", "/login%3Bx", route.Unmatched},

		// Servers would disagree.
		{"GET", "/users/ME", "GET /users/me | GET /users/{id}"},
		{"GET", "/users/me;x", "GET /users/me | GET /users/{id}"},
		{"GET", "/users/7%2Forders", "GET /users/{id}/orders | GET /users/{id}"},
		{"GET", "/admin/%2e%2e/login", "GET /login | GET /admin/*"},
		{"GET", "/img/a.png", "GET /img/*.png | GET /img/{name}"},
		{"PATCH", "/acme/admin", "PATCH /{tenant}/admin | PATCH /acme/*"},
		{"DELETE", "/twice", "DELETE /twice/ | DELETE /twice | DELETE /Twice"},
	} {
		if got := table.Find(c.method, c.path); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.method, c.path, got, c.want)
		}
	}
}

func TestAPatternKeepsTheRoutesBelowIt(t *testing.T) {
	table := route.NewTable([]string{"/{tenant}/admin/*", "/acme/admin/users", "/{t}/admin/keys", "/API/*", "/api/a"})
	for path, want := range map[string]string{
		"/acme/admin/users": "GET /acme/admin/users | GET /{tenant}/admin/*",
		"/acme/admin/keys":  "GET /{t}/admin/keys",
		"/api/a":            "GET /api/a | GET /API/*",
	} {
		if got := table.Find("GET", path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestPartsOfARoutersRoute(t *testing.T) {
	table := route.NewTable([]string{
		"/*", "GET /users/{id}", "/users/7", "GET /users/{id}/{tab}", "GET /files/private/*", "/Login", "GET /both", "GET /both/",
		"GET /tenants/acme/*", "GET /{tenant}/admin/*",
	})
	for _, c := range []struct{ routed, path, want string }{
		{"/users/{name}", "/users/7", "GET /users/7 | GET /users/{name}"},
		{"/users/{name}", "/users/%37", "GET /users/7 | GET /users/{name}"},
		{"/users/{name}", "/users/8", "GET /users/{name}"},
		{"/users/{name}", "/users/a%2Fb", "GET /users/{name}"},
		{"/users/me", "/users/me", "GET /users/me"},
		{"/files/{rest...}", "/files/x/../private/a", "GET /files/private/* | GET /files/{rest...}"},
		{"/files/*", "/files/public/a", "GET /files/*"},
		{"/login/", "/login/", "GET /Login | GET /login/"},
		{"/both", "/both", "GET /both"},
		{"/both/", "/both/", "GET /both/"},
		{"/tenants/{id}/orders", "/tenants/acme/orders", "GET /tenants/acme/*"},
		{"/acme/admin/users", "/acme/admin/users", "GET /{tenant}/admin/*"},
		{"/tenants/", "/tenants/acme/a", "GET /tenants/acme/*"},
	} {
		if got := table.WithParts(new(route.Names).Of("GET", c.routed, route.Braces), c.path); got != c.want {
			t.Errorf("%s under %s: got %s, want %s", c.path, c.routed, got, c.want)
		}
	}

	for _, c := range []struct{ beside, path, want string }{
		{"*", "/files/a/b", "GET /files/a/*"},
		{"/*", "/files/a/b", "GET /files/a/*"},
		{"*", "/files/a/../b", "GET /files/a/* | GET /files/{rest...}"},
		{"*", "/files/A/b", "GET /files/a/* | GET /files/{rest...}"},
		{"/files/{all...}", "/files/a/b", "GET /files/a/* | GET /files/{rest...}"},
		{"regex:.*rest.*", "/files/a/b", "GET /files/a/* | GET /files/{rest...}"},
	} {
		table := route.NewTable([]string{"/files/a/*", "GET /files/*", c.beside})
		if got := table.WithParts(new(route.Names).Of("GET", "/files/{rest...}", route.Braces), c.path); got != c.want {
			t.Errorf("%s beside %s: got %s, want %s", c.path, c.beside, got, c.want)
		}
	}

	routed := new(route.Names).Of("GET", "/orders/by/{id}", route.Braces)
	for _, c := range []struct {
		table *route.Table
		want  bool
	}{{table, false}, {route.NewTable([]string{"/orders/by/1"}), true}, {route.NewTable([]string{"POST /orders/by/1"}), false}} {
		if got := c.table.HasParts(routed); got != c.want {
			t.Errorf("parts of /orders/by/{id}: got %v, want %v", got, c.want)
		}
	}
}

func TestUnmatchedIsAReadingOnceARuleNamesIt(t *testing.T) {
	table := route.NewTable([]string{"/public/*", route.Unmatched})
	for path, want := range map[string]string{
		"/public/a":             "GET /public/*",
		"/PUBLIC/a":             "GET /public/* | unmatched",
		"/public/%2e%2e/secret": "GET /public/* | unmatched",
		"/secret":               "unmatched",
	} {
		if got := table.Find("GET", path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestFindingAUsualPathAllocatesNothing(t *testing.T) {
	table := route.NewTable([]string{"/*", "GET /api/*", "GET /api/users/{id}", "GET /api/users/me"})
	for _, path := range []string{"/api/users/7", "/api/users/Alice", "/api/users/me/", "/other"} {
		if n := testing.AllocsPerRun(10, func() { table.Find("GET", path) }); n > 0 {
			t.Errorf("%s: %v allocations", path, n)
		}
	}
}

func TestSpellingsOfARouteHaveOneKey(t *testing.T) {
	for want, spellings := range map[string][]string{
		"GET /users/{}": {
			"GET /users/{id}", "get /users/:id", "Get  /users/{name}", "GET:/users/:id", "GET /users/{id:[0-9]{1,3}}",
			"GET /users/<int:id>", `GET /users/:id(\d+)`, "GET /users/:id<int>?", "GET /users/{}", "GET /users/{id:.*}",
		},
		"GET /files/{...}":    {"GET /files/*", "GET /files/{rest...}", "GET /files/{*rest}", "GET /files/<path:rest>"},
		"/a/{}-{}.json":       {"/a/{from}-{to}.json", "/a/:from-:to.json"},
		"GET /":               {"GET /{$}"},
		"GET /v1/users:batch": {"GET /v1/users:batch"},
		"HEAD /x/:id":         {"HEAD /x/:id"},
		"get/users/{id}":      {"get/users/{id}"},
		"get user":            {"get user"},
	} {
		for _, spelling := range spellings {
			if got := route.Key(spelling); got != want {
				t.Errorf("%s: got %s, want %s", spelling, got, want)
			}
		}
	}
}

func TestParts(t *testing.T) {
	const resource = "GET /users/{id}/files/{rest...}"
	var names route.Names
	for i, c := range []struct{ got, want string }{
		{route.Param(resource, "/users/a%2Fb/files/c", "id"), "a/b"},
		{route.Param(resource, "/Users/7/files/c/d", "rest"), "c/d"},
		{route.Param(resource, "/users/7/files/c", "other"), ""},
		{route.Param(resource, "/teams/7/files/c", "id"), ""},
		{route.Param("GET /users/{id}", "/users/7/x", "id"), ""},
		{route.Param("GET /users/{id}/", "/users/7", "id"), "7"},
		{route.Param("GET /*/{id}", "/a/b/c", "id"), ""},
		{route.Param("GET /files/*", "/files/a/b", route.StarParam), "a/b"},
		{route.Param("GET /v{from}-{to}.json", "/v1-2.3.json", "from"), "1"},
		{route.Param("GET /v{from}-{to}.json", "/v1-2.3.json", "to"), "2.3"},
		{route.Decode("100%25 %zz%4"), "100% %zz%4"},
		{route.Sent(&url.URL{Path: "/a/b", RawPath: "/a%2Fb"}), "/a%2Fb"},
		{route.Sent(&url.URL{Path: "/rewritten", RawPath: "/a%2Fb"}), "/rewritten"},
		{route.Sent(&url.URL{Path: "/%2F"}), "/%252F"},
		{route.Recase(resource, "/USERS/Ab/Files/C"), "/users/Ab/files/C"},
		{route.Recase(resource, "/Users"), "/users"},
		{names.Of("HEAD", "/users/:id", route.Braces).Resource, "GET /users/{id}"},
		{names.Of("BREW", "/pot", route.Braces).Resource, "OTHER /pot"},
		{names.Of("GET", "", route.Braces).Resource, route.Unmatched},
	} {
		if c.got != c.want {
			t.Errorf("case %d: got %q, want %q", i, c.got, c.want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct{ subtree, named, want string }{
		{"GET /api/", "GET /api/users", "GET /api/users"},
		{"GET /api/*", "GET /api/users", "GET /api/users"},
		{"GET /{tenant}/", "GET /{t}/users", "GET /{t}/users"},
		{"GET /api/", "GET /api/{rest...}", "GET /api/{rest...}"},
		{"GET /api/", "GET /api/*", "GET /api/"},
		{"GET /api/", "GET /other", "GET /api/"},
		{"GET /api/", route.Unmatched, "GET /api/"},
		{"GET /api/", "GET /api/a | GET /api/*", "GET /api/a | GET /api/"},
		{"GET /api/", "GET /a | GET /b", "GET /api/"},
	} {
		if got := route.Within(c.subtree, c.named); got != c.want {
			t.Errorf("%s within %s: got %s, want %s", c.named, c.subtree, got, c.want)
		}
	}
}

func TestOnlyRoutesAreSplit(t *testing.T) {
	for resource, want := range map[string][]string{
		"GET /a | unmatched": {"GET /a", "unmatched"},
		"GET /a | b":         nil,
		"/a | /b":            nil,
		"GET /a":             nil,
	} {
		if got := route.Split(resource); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", resource, got, want)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add("get /a/:id/{x}.json", "/*/b/{rest...}", "/A/%2e%2e;x//b\\c#d")
	f.Fuzz(func(t *testing.T, first, second, path string) {
		resource := route.NewTable([]string{first, second, "/*"}).Find("GET", path)
		if resource == route.Unmatched {
			t.Errorf("%q has no route, not even /*", path)
		}
		route.Readings(path, func(reading string) { route.Param(resource, reading, "id") })
	})
}

func BenchmarkFind(b *testing.B) {
	table := route.NewTable([]string{"/*", "GET /api/*", "GET /api/users/{id}", "GET /api/users/me"})
	for b.Loop() {
		table.Find("GET", "/api/users/7")
	}
}
