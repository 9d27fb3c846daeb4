package adapter_test

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/transport/adapter"
)

func FuzzClientAddress(f *testing.F) {
	for _, seed := range []string{"", "198.51.100.7", "unknown, 10.0.0.2", "[2001:db8::1]:80,,\n::ffff:10.0.0.3", "fe80::1%eth0", ":80", "[[::1]]"} {
		f.Add(seed)
	}
	trusted := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	f.Fuzz(func(t *testing.T, written string) {
		from := func(peer, header string) string {
			r := &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": strings.Split(header, "\n")}}
			return adapter.ClientAddress(&adapter.HTTPRequest{Request: r}, trusted)
		}
		if _, err := netip.ParseAddr(from("10.0.0.1:1", written)); err != nil {
			t.Errorf("the client is no address: %v", err)
		}
		for way, got := range map[string]string{
			"directly":            from("192.0.2.1:1", written),
			"through a proxy":     from("10.0.0.1:1", written+", 192.0.2.1"),
			"through two proxies": from("10.0.0.1:1", written+"\n192.0.2.1:5, 10.0.0.2"),
		} {
			if got != "192.0.2.1" {
				t.Errorf("%s, a client passed for %q", way, got)
			}
		}
	})
}

func FuzzQuery(f *testing.F) {
	f.Add("a=1&b=%zz&b=2;c&%62=+3", "b")
	f.Fuzz(func(t *testing.T, query, name string) {
		r := &adapter.HTTPRequest{Request: &http.Request{URL: &url.URL{RawQuery: query}}}
		var call adapter.Call[struct{}]
		call.Describe(new(adapter.Settings[struct{}]), struct{}{}, r, true)
		if got, want := call.Attr("query."+name), r.URL.Query().Get(name); name != "" && want != "" && got != want {
			t.Errorf("got %q, but the handler will see %q", got, want)
		}
	})
}
