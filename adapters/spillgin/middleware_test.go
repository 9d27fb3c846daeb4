package spillgin_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgin"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/conformance"
)

func init() { gin.SetMode(gin.ReleaseMode) }

func options(app conformance.App) []spillgin.Option {
	opts := []spillgin.Option{spillgin.WithTrustedProxies(app.Trusted...)}
	if app.QuotaHeaders {
		opts = append(opts, spillgin.WithQuotaHeaders())
	}
	if app.Custom {
		opts = append(opts,
			spillgin.WithResource(func(c *gin.Context) string { return c.GetHeader("X-Resource") }),
			spillgin.WithAttr("tenant", func(c *gin.Context) string { return c.GetHeader("X-Tenant") }),
			spillgin.WithSkip(func(c *gin.Context) bool { return c.GetHeader("X-Skip") != "" }),
			spillgin.WithFailure(func(_ *gin.Context, status int) bool { return status == http.StatusTeapot }),
			spillgin.WithBlocked(func(c *gin.Context, block *entry.BlockError) {
				c.String(http.StatusPaymentRequired, "%s", block.Reason)
			}))
	}
	return opts
}

func TestConformance(t *testing.T) {
	spelling := strings.NewReplacer("{id}", ":id", "{rest...}", "*rest")
	conformance.Run(t, conformance.Target{Serve: conformance.Handler(func(_ *testing.T, app conformance.App) http.Handler {
		router := gin.New()
		router.Use(spillgin.Middleware(app.Guard, options(app)...))
		for path, handler := range app.Routes {
			router.Any(spelling.Replace(path), gin.WrapH(handler))
		}
		return router
	})})
}

func TestWriteBlockedAbortsAndIsNoFailure(t *testing.T) {
	guard := conformance.Guard(t, "degrade: [{resource: inner, switched_off: true}]")
	router := gin.New()
	router.GET("/", spillgin.Middleware(guard), func(c *gin.Context) {
		_, err := guard.Entry(c, "inner")
		spillgin.WriteBlocked(c, err)
	}, func(*gin.Context) { t.Error("the next handler ran") })
	w := httptest.NewRecorder()
	router.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if stats := guard.Stats("GET /"); w.Code != http.StatusServiceUnavailable || stats.Passed != 1 || stats.Failed != 0 {
		t.Errorf("got %d and %+v, want 503 and no failure", w.Code, stats)
	}
}

func TestWriterLeftByAHandlerStillWorks(t *testing.T) {
	router := gin.New()
	router.Use(func(c *gin.Context) {
		c.Next()
		c.String(http.StatusOK, "late")
	}, spillgin.Middleware(conformance.Guard(t, "flow: []")))
	router.GET("/", func(c *gin.Context) { c.Writer = struct{ gin.ResponseWriter }{c.Writer} })
	w := httptest.NewRecorder()
	router.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Body.String() != "late" {
		t.Errorf("got %q, want late", w.Body)
	}
}

func TestAllocations(t *testing.T) {
	conformance.Allocations(t, func(guard *spillway.Guard) func() {
		router := gin.New()
		if guard != nil {
			router.Use(spillgin.Middleware(guard))
		}
		router.GET("/users/:id", func(*gin.Context) {})
		return conformance.Serving(router)
	})
}
