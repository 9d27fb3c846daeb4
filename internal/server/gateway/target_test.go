package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// targets is an upstream that answers with the target that it got.
func targets(t *testing.T) []*url.URL {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	server.Config.DisableGeneralOptionsHandler = true
	server.Start()
	t.Cleanup(server.Close)
	return []*url.URL{{Scheme: "http", Host: server.Listener.Addr().String()}}
}

// ask sends a method and a target exactly as they are written.
func (s *site) ask(line string) string {
	s.t.Helper()
	return s.text(s.send(line + " HTTP/1.1\r\nHost: a\r\n\r\n").response())
}

func TestTargetIsUntouched(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: targets(t)})
	for _, target := range []string{
		"/", "/a%2Fb/%2f", "/a//b//", "//", "//a/b", "///a%2f%41;(b)!", "/a;v=1/b;", "/%41%7e%ff", "/a+b%20c",
		"/é/\xff", `/{a}|"b"^<c>\d`, "/a|%2Fb", "/*", "/.a/b./.../..c", "/%252e%252e/a", "/a;../b",
		"/?", "/??", "/?b=1;a=2", "/?q=100%&%zz", "/?&&=&a", "/?é=\xff|#", "/?up=/../..;/%2e%2e", "//a?",
	} {
		check.Same(t, target, s.ask("GET "+target), "200 "+target)
	}
	check.Same(t, "OPTIONS *", s.ask("OPTIONS *"), "200 *")
}

func TestTargetsThatChange(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: targets(t)})
	for target, want := range map[string]string{
		"/a/./b":                  "/a/b",
		"/a/b/..":                 "/a/",
		"/a/.":                    "/a/",
		"/../../a":                "/a",
		"/a//../b":                "/a/b",
		"/a/..//b":                "//b",
		"/a%2Fb/../c|%2f//?x;%":   "/c|%2f//?x;%",
		"/a/../?":                 "/?",
		"http://b/c%2F//é?d;":     "/c%2F//é?d;",
		"http://b":                "/",
		"http://b?c":              "/?c",
		"http://b//c/./d":         "//c/d",
		"//a|é%2f(b)$&+=:@[c]~'*": "//a%7C%C3%A9%2f(b)$&+=:@[c]~'*",
	} {
		check.Same(t, target, s.ask("GET "+target), "200 "+want)
	}
}

func TestTargetsThatServersDisagreeOn(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: targets(t)})
	for _, segment := range []string{
		"%2e%2e", ".%2E", "%2e.", "%2e", "..;", "..;a=b", ".;", "..%3Ba", "%2e%2e;", "..%2Fb", "b%2f..", "b%2F.%2Fc", "b;c%2F..",
		`..\b`, `b\..`, "..%5Cb", "..%00", "..%20", "%2e%2e/..", "..#", "b#c",
	} {
		for _, target := range []string{"/a/" + segment, "/a/" + segment + "/z", "http://b/" + segment + "?q"} {
			check.Same(t, target, s.ask("GET "+target), problem(400))
		}
	}
	for _, line := range []string{"GET *", "GET a:b", "CONNECT a:80"} {
		check.Same(t, line, s.ask(line), problem(400))
	}
	check.Same(t, "calls", s.idle("GET").Passed, 0)
}

func TestRulesSeeTheResolvedPath(t *testing.T) {
	s := start(t, `access: [{resource: "*", allow: {path: "/open/*"}}]`, Settings{Upstreams: targets(t)})
	check.Same(t, "out of what is open", s.ask("GET /open/../closed/a"), problem(403))
	check.Same(t, "into it", s.ask("GET /closed/../open/a"), "200 /open/a")
}
