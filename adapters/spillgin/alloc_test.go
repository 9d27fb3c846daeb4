//go:build !race

package spillgin_test

import (
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgin"
	"github.com/spillway-go/spillway/internal/testkit/conformance"
)

func TestRequestAllocatesLittle(t *testing.T) {
	conformance.Allocations(t, 1, func(guard *spillway.Guard) func() {
		router := gin.New()
		if guard != nil {
			router.Use(spillgin.Middleware(guard))
		}
		router.GET("/users/:id", func(*gin.Context) {})
		return conformance.Serving(router)
	})
}
