package admin_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestWithNoTokenOnlyThisMachineIsAnswered(t *testing.T) {
	private := admin.Handler(spillway.New(), metrics, admin.WithTrustedProxies(netip.MustParsePrefix("0.0.0.0/0")))
	public := admin.Handler(spillway.New(), metrics, admin.WithPublicView())
	// expect checks that a request is refused for a cause, or answered if that is "".
	expect := func(cause, peer, host string, header ...string) {
		t.Helper()
		for _, path := range []string{"/debug/", "/debug/assets/main.js", "/debug/api/rules", "/debug/metrics"} {
			what, target := peer+" "+host+path, "http://"+host+path
			check.Same(t, what+" with a public view", serveFrom(public, peer, "GET", target, "", header...).Code, 200)
			w := serveFrom(private, peer, "GET", target, "", header...)
			if cause == "" {
				check.Same(t, what, w.Code, 200)
				continue
			}
			check.Same(t, what, w.Code, 403)
			for _, part := range []string{cause, "admin.WithToken", "admin.WithPublicView"} {
				check.Contains(t, w.Body.String(), part)
			}
		}
	}

	for _, peer := range []string{"127.0.0.1:1", "127.8.8.8:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "127.0.0.1", "@"} {
		expect("", peer, "localhost")
	}
	for _, peer := range []string{"192.0.2.1:1", "10.0.0.1:1", "[2001:db8::1]:1", "[fe80::1%lo]:1", "localhost:1", ""} {
		expect("another machine", peer, "localhost")
		expect("another machine", peer, "localhost", "X-Forwarded-For", "127.0.0.1")
	}

	const loopback = "127.0.0.1:1"
	for _, host := range []string{"LocalHost:8080", "127.0.0.1:8080", "[::1]:8080"} {
		expect("", loopback, host)
	}
	for _, host := range []string{"shop.example.com", "localhost.example.com", "127.0.0.1.example.com:8080", "192.0.2.1", "backend", ":8080"} {
		expect("Host", loopback, host)
		expect("Host", "@", host)
	}

	for _, name := range []string{"User-Agent", "Referer", "Sec-Fetch-User", "Authorization", "X-Prometheus-Scrape-Timeout-Seconds"} {
		expect("", loopback, "localhost", name, "x")
	}
	for _, name := range []string{
		"Forwarded", "Via", "X-Forwarded-For", "x_forwarded_for", "X-Forwarded-Proto", "X-Forwarded-Host", "Forwarded-For",
		"X-Real-IP", "X_Real_IP", "X-Client-IP", "True-Client-IP", "CF-Connecting-IP", "X-Azure-ClientIP", "X-Remote-Addr",
		"X-Envoy-External-Address", "X-Original-URI", "CDN-Loop", "CloudFront-Viewer-Address",
	} {
		for _, value := range []string{"127.0.0.1", ""} {
			expect(http.CanonicalHeaderKey(name), loopback, "localhost", name, value)
		}
	}
}

func TestAProxyOnThisMachineIsNoticed(t *testing.T) {
	server := httptest.NewServer(admin.Handler(spillway.New()))
	defer server.Close()
	target, err := url.Parse(server.URL)
	check.Must(t, err)
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	defer proxy.Close()

	for base, want := range map[string]int{server.URL: 200, proxy.URL: 403} {
		response, _ := fetch(t, newGet(t, base+"/api/rules"))
		check.Same(t, "status", response.StatusCode, want)
	}

	// This is what a bare proxy_pass in nginx sends.
	w, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, server.URL+"/api/rules", nil)
	request.RemoteAddr, request.ProtoMinor = "127.0.0.1:1", 0
	server.Config.Handler.ServeHTTP(w, request)
	check.Same(t, "in HTTP/1.0", w.Code, 403)
}

func TestAPeerOnAUnixSocketIsLocal(t *testing.T) {
	dir := t.TempDir()
	socket := &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "s")}
	listener, err := net.ListenUnix("unix", socket)
	check.Must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: admin.Handler(spillway.New())}}
	server.Start()
	defer server.Close()

	// A client's end of the socket usually has no name, but may have one.
	for _, own := range []*net.UnixAddr{nil, {Net: "unix", Name: filepath.Join(dir, "c")}} {
		client := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.DialUnix("unix", own, socket)
		}}}
		for header, want := range map[string]int{"Accept": 200, "X-Real-Ip": 403} {
			request := newGet(t, "http://localhost/api/rules")
			request.Method = http.MethodHead // with no body to read, the connection is used again
			request.Header.Set(header, "x")
			response, err := client.Do(request)
			check.Must(t, err)
			check.Must(t, response.Body.Close())
			check.Same(t, header, response.StatusCode, want)
		}
	}
}
