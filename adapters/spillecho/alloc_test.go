//go:build !race

package spillecho_test

import (
	"testing"

	"github.com/labstack/echo/v5"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillecho"
	"github.com/spillway-go/spillway/internal/testkit/conformance"
)

func TestRequestAllocatesLittle(t *testing.T) {
	conformance.Allocations(t, 1, func(guard *spillway.Guard) func() {
		e := echo.New()
		if guard != nil {
			e.Use(spillecho.Middleware(guard))
		}
		e.GET("/users/:id", func(*echo.Context) error { return nil })
		return conformance.Serving(e)
	})
}
