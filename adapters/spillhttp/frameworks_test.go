package spillhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/adaptor"
	echo4 "github.com/labstack/echo/v4"
	"github.com/labstack/echo/v5"

	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/internal/testkit/conformance"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func init() { gin.SetMode(gin.ReleaseMode) }

// The frameworks have ways of their own to use a net/http middleware.

var echoSpelling = strings.NewReplacer("{id}", ":id", "{rest...}", "*")

func TestWrappedByEcho4(t *testing.T) {
	conformance.Run(t, conformance.Target{RulesNameRoutes: true, Serve: conformance.Handler(func(_ *testing.T, app conformance.App) http.Handler {
		e := echo4.New()
		e.Use(echo4.WrapMiddleware(middleware(app)))
		for path, handler := range app.Routes {
			e.Any(echoSpelling.Replace(path), echo4.WrapHandler(handler))
		}
		return e
	})})
}

func TestWrappedByEcho5(t *testing.T) {
	conformance.Run(t, conformance.Target{Serve: conformance.Handler(func(_ *testing.T, app conformance.App) http.Handler {
		e := echo.New()
		e.Use(echo.WrapMiddleware(middleware(app)))
		for path, handler := range app.Routes {
			e.Any(echoSpelling.Replace(path), echo.WrapHandler(handler))
		}
		return e
	})})
}

func TestAroundGin(t *testing.T) {
	spelling := strings.NewReplacer("{id}", ":id", "{rest...}", "*rest")
	conformance.Run(t, conformance.Target{RulesNameRoutes: true, Serve: conformance.Handler(func(_ *testing.T, app conformance.App) http.Handler {
		engine := gin.New()
		for path, handler := range app.Routes {
			engine.Any(spelling.Replace(path), gin.WrapH(handler))
		}
		return middleware(app)(engine)
	})})
}

// Each framework writes the error of a handler after the middleware has returned.
func TestLateAnswersReachTheirOwnClients(t *testing.T) {
	for name, build := range map[string]func(guarded func(http.Handler) http.Handler) http.Handler{
		"echo v4": func(guarded func(http.Handler) http.Handler) http.Handler {
			e := echo4.New()
			e.Use(echo4.WrapMiddleware(guarded))
			e.GET("/:id", func(c echo4.Context) error { return echo4.NewHTTPError(http.StatusTeapot, c.Param("id")) })
			return e
		},
		"echo v5": func(guarded func(http.Handler) http.Handler) http.Handler {
			e := echo.New()
			e.Use(echo.WrapMiddleware(guarded))
			e.GET("/:id", func(c *echo.Context) error { return echo.NewHTTPError(http.StatusTeapot, c.Param("id")) })
			return e
		},
		"fiber": func(guarded func(http.Handler) http.Handler) http.Handler {
			app := fiber.New()
			app.Use(adaptor.HTTPMiddleware(guarded))
			app.Get("/:id", func(c fiber.Ctx) error {
				return fiber.NewError(http.StatusTeapot, `{"message":"`+c.Params("id")+`"}`)
			})
			return adaptor.FiberApp(app)
		},
	} {
		guard := rig.NewGuard(t, `flow: [{resource: "/{id}", rate: 400/h}]`)
		handler := build(spillhttp.Middleware(guard))
		get := func(id string) (status int, body string) {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/"+id, nil))
			return w.Code, strings.TrimSpace(w.Body.String())
		}
		var clients sync.WaitGroup
		for client := range 8 {
			clients.Go(func() {
				for i := range 50 {
					id := fmt.Sprint(client, "-", i)
					if status, body := get(id); status != http.StatusTeapot || body != `{"message":"`+id+`"}` {
						t.Errorf("%s: request %s got %d %s", name, id, status, body)
					}
				}
			})
		}
		clients.Wait()
		if status, _ := get("last"); status != http.StatusTooManyRequests {
			t.Errorf("%s: the request past the limit got %d", name, status)
		}
	}
}

func TestGinCanStream(t *testing.T) {
	engine := gin.New()
	engine.GET("/", func(c *gin.Context) {
		c.Stream(func(w io.Writer) bool {
			fmt.Fprint(w, "event")
			return false
		})
	})
	server := httptest.NewServer(spillhttp.Middleware(rig.NewGuard(t, "flow: []"))(engine))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	if body, _ := io.ReadAll(response.Body); string(body) != "event" {
		t.Errorf("got %q", body)
	}
}
