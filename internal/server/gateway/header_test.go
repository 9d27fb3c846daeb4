package gateway

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// message returns the head of a message that has these lines.
func message(lines ...string) string { return strings.Join(lines, "\r\n") + "\r\n\r\n" }

// sorted returns a first line and header lines, in the order of [peer.head].
func sorted(first string, lines ...[]string) []string {
	return append([]string{first}, slices.Sorted(slices.Values(slices.Concat(lines...)))...)
}

var ownForwarding = []string{"X-Forwarded-For: 127.0.0.1", "X-Forwarded-Host: a", "X-Forwarded-Proto: http"}

func TestRequestHeadersAreUntouched(t *testing.T) {
	const first = "DELETE / HTTP/1.1"
	for name, c := range map[string]struct{ kept, dropped []string }{
		"none is made up": {},
		"repeated":        {kept: []string{"Cookie: a=1", "Cookie: b=2", "X_y: é", "Accept-Encoding:", "Te: trailers"}},
		"empty agent":     {kept: []string{"user-agent:"}},
		"two agents":      {kept: []string{"user-agent: a", "user-agent: b"}},
		"empty body":      {kept: []string{"content-length: 0"}},
		"hop by hop":      {dropped: []string{"Connection: x-hop, x-forwarded-for", "X-Hop: 1", "Keep-Alive: 5", "Proxy-Authorization: a", "Te: gzip", "Upgrade: a"}},
		"upgrade to HTTP": {dropped: []string{"Connection: Upgrade", "Upgrade: a, H2C"}},
	} {
		t.Run(name, func(t *testing.T) {
			upstreams, accept := scripted(t)
			kept := append([]string{"Host: a"}, c.kept...)
			start(t, counted, Settings{Upstreams: upstreams}).send(message(sorted(first, kept, c.dropped)...))
			check.Same(t, "head", accept().head(), sorted(first, kept, ownForwarding))
		})
	}
}

func TestForwardingHeaders(t *testing.T) {
	const first = "GET / HTTP/1.1"
	usual := []string{"X-Forwarded-Host: b", "X-Forwarded-Proto: https", "X-Forwarded-Port: 443", "X-Real-Ip: 192.0.2.1"}
	others := []string{"X-Forwarded: 1", "X-Real-Ipv6: 1"}
	sent := message(sorted(first, usual, others, []string{
		"Host: a", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.2", "forwarded: for=b",
		"X_Forwarded_For: b", "x-forwarded_host: b", "X.FORWARDED.PROTO: b", "X~Forwarded-Port: b", "X_REAL_IP: b",
	})...)

	upstreams, accept := scripted(t)
	start(t, counted, Settings{Upstreams: upstreams}).send(sent)
	check.Same(t, "from a stranger", accept().head(), sorted(first, others, ownForwarding, []string{"Host: a"}))

	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	start(t, counted, Settings{Upstreams: upstreams, TrustedProxies: loopback, RewriteHost: true}).send(sent)
	check.Same(t, "from a trusted proxy", accept().head(),
		sorted(first, others, usual, []string{"Host: " + upstreams[0].Host, "X-Forwarded-For: 192.0.2.1, 192.0.2.2, 127.0.0.1"}))
}

func TestAnswerHeadersAreUntouched(t *testing.T) {
	upstreams, accept := scripted(t)
	client := start(t, counted, Settings{Upstreams: upstreams}).send(get)
	upstream := accept()

	upstream.request()
	kept := []string{"Content-Length: 6", "Set-Cookie: a=1", "Set-Cookie: b=2", "X-Empty:"}
	upstream.say(message(sorted("HTTP/1.1 200 OK", kept, []string{"Connection: x-hop", "X-Hop: 1", "Keep-Alive: 5"})...) + "<html>")
	check.Same(t, "no type or date is made up", client.head(), sorted("HTTP/1.1 200 OK", kept))
	expect(t, client, "<html>")

	client.say(get)
	upstream.request()
	unchanged := []string{"HTTP/1.1 304 Not Modified", "Etag: a", "content-type: b/c"}
	upstream.say(message(unchanged...))
	check.Same(t, "not modified", client.head(), unchanged)
}

func TestNoHostIsNotForwardedAsAnEmptyOne(t *testing.T) {
	_, _, upstream := between(t, message("GET / HTTP/1.0"))
	check.Same(t, "X-Forwarded-Host", upstream.request().Header["X-Forwarded-Host"], nil)
}
