package spellings

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v3"
	"github.com/labstack/echo/v5"
	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillecho"
	"github.com/spillway-go/spillway/adapters/spillfiber"
	"github.com/spillway-go/spillway/adapters/spillgin"
	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/internal/server/gateway"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// Every server has the same pages. No request for a guarded one may pass, so one that is served
// has not met its rule.
const (
	guarded, open = "guarded", "open"

	document = `
flow:
  - {resource: [/login, "get /users/:name/orders"], qps: 0}
  - {resource: "/public/*", qps: 1000000}
access:
  - {resource: "* /admin/*", allow: {ip: 10.0.0.0/8}}
  - {resource: "*", deny: {path: /reports/secret}}`
)

var guardedPaths = []string{"/login", "/users/7/orders", "/admin/users", "/reports/secret"}

func TestNoSpellingGetsPastItsRule(t *testing.T) {
	guard := rig.NewGuard(t, document)
	usual, lenient := startTomcat(t)
	servers := map[string]string{"Tomcat": usual, "lenient Tomcat": lenient}
	fronts := map[string]string{} // by server and way

	for name, build := range map[string]func(*spillway.Guard) http.Handler{"ServeMux": newMux, "gin": newGin, "echo": newEcho} {
		servers[name] = serve(t, build(nil))
		fronts[name+"/adapter"] = serve(t, build(guard))
		fronts[name+"/no router"] = serve(t, spillhttp.Middleware(guard)(http.HandlerFunc(build(nil).ServeHTTP)))
	}
	servers["fiber"], fronts["fiber/adapter"] = serveFiber(t, nil), serveFiber(t, guard)
	for name, address := range servers {
		fronts[name+"/gateway"] = serveGateway(t, guard, address)
	}

	targets := spellings(rand.New(rand.NewPCG(1, 2)), 2500)
	for name, address := range servers {
		// Only what the bare server serves can get past, and there must be some of that.
		var served []string
		for _, target := range targets {
			if get(t, address, target) == guarded {
				served = append(served, target)
			}
		}
		t.Logf("%s serves %d of %d spellings", name, len(served), len(targets))
		if len(served) < 50 {
			t.Errorf("%s serves too few spellings to tell", name)
		}
		for way, front := range fronts {
			if !strings.HasPrefix(way, name+"/") {
				continue
			}
			if got := get(t, front, "/public/page"); got != open {
				t.Errorf("%s: the open page reads %q", way, got)
			}
			tried := served
			if strings.HasSuffix(way, "gateway") { // it resolves dots, so the server may see others
				tried = targets
			}
			for _, target := range tried {
				if get(t, front, target) == guarded {
					t.Errorf("%s: %s got past its rule", way, target)
				}
			}
		}
	}
}

// spellings returns n different ways to write the guarded paths, and things like them.
func spellings(random *rand.Rand, n int) (targets []string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	rarely := func(usual string, odd ...string) string {
		if random.IntN(7) == 0 {
			return pick(odd...)
		}
		return usual
	}
	for seen := map[string]bool{}; len(targets) < n; {
		target := ""
		for segment := range strings.SplitSeq(pick(guardedPaths...)[1:], "/") {
			at := random.IntN(len(segment))
			before, letter, after := segment[:at], segment[at:at+1], segment[at+1:]
			if segment == "7" {
				letter = pick("7", "7", "", "a%2Fb", "%2e%2e", "..", ".", ";", `a\b`, "%3B", "%23", "public")
			}
			target += rarely("", "/.", "/%2e", "/public/..", "/public/%2e%2E", "/public/..;", "/public/.%2e;x", "/;x", "/public//..", `/public\..`, "/public%2F..")
			target += rarely("/", "//", "%2F", "/%2f", `\`, "%5C", "/./")
			target += before + rarely(letter, strings.ToUpper(letter), fmt.Sprintf("%%%x", segment[at]), fmt.Sprintf("%%25%X", segment[at])) + after
			target += rarely("", ";", ";jsessionid=1", ";a=b;c", "%3Bx", ";%2F..", ";x=/public")
		}
		target += rarely("", "/", "//", "/.", "/x/..", "#x", "#/../public/page", "?", "?/../public/page", "%20", "%00", ".")
		target = rarely("", "http://example.com") + "/" + strings.TrimPrefix(target, "/")
		if !seen[target] {
			seen[target], targets = true, append(targets, target)
		}
	}
	return targets
}

// get returns the body of the answer to a target, which is sent as it is.
func get(t *testing.T, address, target string) string {
	conn, err := net.Dial("tcp", address)
	check.Must(t, err)
	defer conn.Close()                              //nolint:errcheck // The answer has been read.
	check.Must(t, conn.(*net.TCPConn).SetLinger(0)) // so many connections must not linger
	check.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n\r\n", target)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check.Must(t, err)
	body, _ := io.ReadAll(response.Body) // a server may cut off its answer to a bad request
	return string(body)
}

func page(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func newMux(guard *spillway.Guard) http.Handler {
	mux := http.NewServeMux()
	for _, pattern := range []string{"/login", "/users/{id}/orders", "/admin/", "/reports/secret"} {
		mux.Handle("GET "+pattern, page(guarded))
	}
	mux.Handle("GET /public/", page(open))
	if guard == nil {
		return mux
	}
	return spillhttp.Middleware(guard)(mux)
}

func newGin(guard *spillway.Guard) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.RemoveExtraSlash = true
	if guard != nil {
		engine.Use(spillgin.Middleware(guard))
	}
	for _, pattern := range []string{"/login", "/users/:id/orders", "/admin/*rest", "/reports/secret"} {
		engine.GET(pattern, gin.WrapH(page(guarded)))
	}
	engine.GET("/public/*rest", gin.WrapH(page(open)))
	return engine
}

var colonPatterns = []string{"/login", "/users/:id/orders", "/admin/*", "/reports/secret"}

func newEcho(guard *spillway.Guard) http.Handler {
	e := echo.New()
	if guard != nil {
		e.Use(spillecho.Middleware(guard))
	}
	for _, pattern := range colonPatterns {
		e.GET(pattern, echo.WrapHandler(page(guarded)))
	}
	e.GET("/public/*", echo.WrapHandler(page(open)))
	return e
}

func serveFiber(t *testing.T, guard *spillway.Guard) (address string) {
	app := fiber.New()
	if guard != nil {
		app.Use(spillfiber.Middleware(guard))
	}
	for _, pattern := range colonPatterns {
		app.Get(pattern, func(c fiber.Ctx) error { return c.SendString(guarded) })
	}
	app.Get("/public/*", func(c fiber.Ctx) error { return c.SendString(open) })
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	go func() { _ = app.Listener(l, fiber.ListenConfig{DisableStartupMessage: true}) }() // until l is closed
	t.Cleanup(func() { _ = l.Close() })
	return l.Addr().String()
}

func serve(t *testing.T, handler http.Handler) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func serveGateway(t *testing.T, guard *spillway.Guard, upstream string) (address string) {
	g, err := gateway.Listen(gateway.Settings{Listen: "127.0.0.1:0", Upstreams: []*url.URL{{Scheme: "http", Host: upstream}}}, guard, zap.NewNop())
	check.Must(t, err)
	served := make(chan error)
	go func() { served <- g.Serve(t.Context()) }()
	t.Cleanup(func() { check.Must(t, <-served) })
	return strings.TrimPrefix(g.URL(), "http://")
}
