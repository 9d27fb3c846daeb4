package conformance

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func attributes(t *testing.T, target Target) {
	for _, c := range []struct {
		when, method, path string
		header             []string
	}{
		{"method: GET", "HEAD", "/users/1", nil},
		{"host: shop.test", "POST", "/users/1", []string{"Host", "Shop.Test.:8080"}},
		{"header.host: shop.test", "POST", "/users/1", []string{"Host", "shop.test"}},
		{"path: /users/a b", "POST", "/users/a%20b?x=1", nil},
		{"path: /users/a+b", "POST", "/users/a+b", nil},
		{"header.X-PLAN: free", "POST", "/users/1", []string{"x-plan", "free", "x-plan", "paid"}},
		{"query.q: a b", "POST", "/users/1?q=a+b&q=c", nil},
		{"cookie.sid: abc", "POST", "/users/1", []string{"Cookie", "x=1; sid=abc"}},
		{"cookie.sid: abc", "POST", "/users/1", []string{"Cookie", `sid="abc"`}},
		{"param.id: Ab", "POST", "/users/%41b", nil},
	} {
		s := start(t, target, "flow: [{resource: '*', qps: 0, when: {"+c.when+"}}]", App{})
		check.Same(t, c.when, s.do(c.method, c.path, c.header...).StatusCode, http.StatusTooManyRequests)
		check.Same(t, "without "+c.when, s.do("POST", "/users/2").StatusCode, http.StatusCreated)
	}
}

const perAddress = `flow: [{resource: "GET /work", per: ip, rate: 2/min}]`

func forwardedAddresses(t *testing.T, target Target) {
	const xff = "X-Forwarded-For"
	s := start(t, target, perAddress, App{})
	check.Same(t, "passed with no proxy trusted", s.passes(10, func(i int) []string {
		forged := fmt.Sprint("203.0.113.", i)
		return []string{xff, forged, "X-Real-Ip", forged, "Forwarded", "for=" + forged}
	}), 2)

	s = start(t, target, perAddress, App{Trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	check.Same(t, "passed behind a proxy", s.passes(10, func(i int) []string {
		forged := fmt.Sprint("203.0.113.", i)
		return [][]string{
			{xff, forged + ", 198.51.100.7"},
			{xff, forged, xff, "198.51.100.7"},
			{xff, fmt.Sprint(forged, ",198.51.100.7:", 4000+i)},
			{xff, forged + ", 198.51.100.7", xff, "127.0.0.1"},
		}[i%4]
	}), 2)
	check.Same(t, "passed for another client", s.passes(3, func(int) []string { return []string{xff, "198.51.100.8"} }), 2)
	check.Same(t, "passed for no address", s.passes(1, func(int) []string { return []string{xff, "unknown"} }), 1)
	check.Same(t, "left for the proxy itself", s.passes(2, func(int) []string { return nil }), 1)

	s.from("192.0.2.1:1000")
	check.Same(t, "passed for a peer that is no proxy", s.passes(4, func(i int) []string { return []string{xff, fmt.Sprint("203.0.113.", i)} }), 2)
}

func networks(t *testing.T, target Target) {
	s := start(t, target, perAddress, App{})
	passes := func(n int, address func(i int) string) int {
		return s.passes(n, func(i int) []string {
			s.from(fmt.Sprintf("%s:%d", address(i), 1000+i))
			return nil
		})
	}
	inOneNetwork := func(i int) string { return fmt.Sprintf("[2001:db8:1:1:%x::1]", i) }
	check.Same(t, "passed in one network", passes(100, inOneNetwork), 2)
	for _, c := range []struct {
		address string
		want    int
	}{{"[2001:db8:1:2::1]", 2}, {"192.0.2.1", 2}, {"[::ffff:192.0.2.1]", 0}, {"[::ffff:192.0.2.2]", 2}} {
		check.Same(t, "passed for "+c.address, passes(2, func(int) string { return c.address }), c.want)
	}

	s = start(t, target, perAddress, App{}, spillway.WithIPv6Prefix(128))
	check.Same(t, "passed with a prefix of 128", passes(5, inOneNetwork), 5)
}
