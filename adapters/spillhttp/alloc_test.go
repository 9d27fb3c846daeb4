//go:build !race

package spillhttp_test

import (
	"net/http"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/internal/testkit/conformance"
)

func TestRequestAllocatesLittle(t *testing.T) {
	// Asking the mux for the route takes one, and the writer the other.
	conformance.Allocations(t, 2, func(guard *spillway.Guard) func() {
		mux := http.NewServeMux()
		mux.HandleFunc("GET /users/{id}", func(http.ResponseWriter, *http.Request) {})
		if guard == nil {
			return conformance.Serving(mux)
		}
		return conformance.Serving(spillhttp.Middleware(guard)(mux))
	})
}
