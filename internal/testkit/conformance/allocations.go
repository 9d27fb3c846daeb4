package conformance

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// Allocations checks that an adapter adds at most limit allocations to a request. build
// returns a function that serves GET /users/7?page=2 with a [KeyHeader], unguarded if the Guard is nil.
// Pools drop what they are given under the race detector, so callers are built without it.
func Allocations(t *testing.T, limit float64, build func(*spillway.Guard) func()) {
	t.Helper()
	const resource, runs = "GET /users/{id}", 1000
	for _, per := range []string{"ip", "header.x-api-key", "param.id", "query.page", "path"} {
		guard := rig.NewGuard(t, "flow: [{resource: '"+resource+"', per: "+per+", rate: 1000000/s, burst: 1000000}]")
		added := testing.AllocsPerRun(runs, build(guard)) - testing.AllocsPerRun(runs, build(nil))
		if added > limit {
			t.Errorf("per %s: %v allocations added, want at most %v", per, added, limit)
		}
		check.Same(t, "passed", guard.Stats(resource).Passed, runs+1) // one warms up
	}
}

// Serving returns that function for a handler.
func Serving(handler http.Handler) func() {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/users/7?page=2", nil)
	r.Header.Set(KeyHeader, "k")
	return func() { handler.ServeHTTP(w, r) }
}
