package admin_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func listen(t *testing.T, addr string, opts ...admin.Option) *admin.Server {
	t.Helper()
	server, err := admin.Listen(addr, spillway.New(), append(opts, metrics, quiet)...)
	check.Must(t, err)
	t.Cleanup(func() { check.Must(t, server.Close()) })
	return server
}

func TestListensOnLoopback(t *testing.T) {
	server, err := admin.Listen(":0", spillway.New(), admin.WithToken(token), metrics)
	check.Must(t, err)
	addr := server.Addr().(*net.TCPAddr)
	check.Same(t, "address", addr.IP.String(), "127.0.0.1")
	checkPage(t, "http://"+addr.String())

	for host, want := range map[string]int{
		"localhost": 200, "LOCALHOST:9": 200, "[::1]:7070": 200, "127.0.0.1": 200,
		"example.com": 403, "localhost.example.com:7070": 403, "127.0.0.1.example.com": 403,
	} {
		for _, path := range []string{"/", "/api/status", "/metrics"} {
			request := newGet(t, "http://"+addr.String()+path)
			request.Host = host
			response, _ := fetch(t, request)
			check.Same(t, host+path, response.StatusCode, want)
		}
	}

	_, err = admin.Listen(addr.String(), spillway.New())
	check.Contains(t, fmt.Sprint(err), addr.String())
	check.Must(t, server.Close())
	check.Must(t, server.Close())
	again, err := admin.Listen(addr.String(), spillway.New())
	check.Must(t, err)
	check.Must(t, again.Close())
}

func TestListenRefuses(t *testing.T) {
	for addr, cause := range map[string]string{"0.0.0.0:0": "set a token", "[::]:0": "set a token", "7070": "HOST:PORT", "": "HOST:PORT"} {
		_, err := admin.Listen(addr, spillway.New(), admin.WithToken(" "), admin.WithPublicView())
		check.Contains(t, fmt.Sprint(err), cause)
	}
}

func TestListenRefusesOptionsThatCannotWork(t *testing.T) {
	for cause, opts := range map[string][]admin.Option{
		"give each its own": {admin.WithToken(token), admin.WithViewToken(token + "\n")},
		"no certificate":    {admin.WithTLS(new(tls.Config))},
	} {
		_, err := admin.Listen(":0", spillway.New(), opts...)
		check.Contains(t, fmt.Sprint(err), cause)
	}
}

func TestAProxyDoesNotMakeALoopbackListenerPublic(t *testing.T) {
	for name, c := range map[string]struct {
		option admin.Option
		header []string
		want   int
	}{
		"no token":         {admin.WithToken(""), nil, 403},
		"a token not sent": {admin.WithToken(token), nil, 401},
		"a token sent":     {admin.WithViewToken(viewToken), bearing(viewToken), 200},
		"a public view":    {admin.WithPublicView(), nil, 200},
	} {
		server := listen(t, ":0", c.option)
		for _, path := range []string{"/api/rules", "/metrics"} {
			request := newGet(t, server.URL()+path)
			response, _ := fetch(t, request)
			check.Same(t, name+", from this machine", response.StatusCode, 200)

			request.Header.Set("X-Forwarded-For", "203.0.113.9")
			if c.header != nil {
				request.Header.Set(c.header[0], c.header[1])
			}
			response, _ = fetch(t, request)
			check.Same(t, name+", through a proxy", response.StatusCode, c.want)
		}
	}
}

func TestAPublicViewOnLoopbackIsNotForAnotherSitesName(t *testing.T) {
	request := newGet(t, listen(t, ":0", admin.WithPublicView()).URL()+"/api/rules")
	request.Host = "rebound.example.com"
	response, _ := fetch(t, request)
	check.Same(t, "status", response.StatusCode, 403)
}

func TestURLHasTheHostAsGiven(t *testing.T) {
	for addr, want := range map[string]string{":0": "http://127.0.0.1:", "localhost:0": "http://localhost:"} {
		server := listen(t, addr, admin.WithTLS(nil))
		check.Same(t, addr, server.URL(), fmt.Sprint(want, server.Addr().(*net.TCPAddr).Port))
	}
}

func TestListensWithTLS(t *testing.T) {
	lender := httptest.NewTLSServer(http.NotFoundHandler()) // of a certificate, and a client that trusts it
	defer lender.Close()
	server := listen(t, ":0", admin.WithTLS(&tls.Config{Certificates: lender.TLS.Certificates}))
	check.Same(t, "URL", server.URL(), "https://"+server.Addr().String())

	response, err := lender.Client().Do(newGet(t, server.URL()+"/metrics"))
	check.Must(t, err)
	check.Must(t, response.Body.Close())
	check.Same(t, "over TLS", response.StatusCode, 200)

	response, _ = fetch(t, newGet(t, "http://"+server.Addr().String()+"/metrics"))
	check.Same(t, "in plain HTTP", response.StatusCode, 400)
}
