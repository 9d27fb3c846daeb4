package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// isHopByHop reports whether a header of a message is about one connection, and so stops at a proxy.
func isHopByHop(name string, message http.Header) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return httpguts.HeaderValuesContainsToken(message["Connection"], name)
}

// copyEndToEnd adds the headers of an upstream's answer to those that the client gets. The
// headers that are there already, which tell of a quota, stay.
func copyEndToEnd(to, from http.Header) {
	for name, values := range from {
		if to[name] == nil && !isHopByHop(name, from) {
			to[name] = values
		}
	}
}

// keepAbsent stops net/http from making up a value for a header that has none.
func keepAbsent(header http.Header, name string) {
	if _, present := header[name]; !present {
		header[name] = nil
	}
}

// sendAsIs makes net/http send a header which it would drop or shorten. It looks for such
// headers only under their canonical names.
func sendAsIs(header http.Header, name string) {
	if values := header[name]; values != nil {
		header[strings.ToLower(name)] = values
		header[name] = nil
	}
}

// A rewriter makes the headers that an upstream gets.
type rewriter struct {
	trusted     []netip.Prefix
	rewriteHost bool
}

func newRewriter(s *Settings) *rewriter {
	var middleware adapter.Settings[struct{}] // so that both believe the same peers
	middleware.Trust(s.TrustedProxies...)
	return &rewriter{middleware.Trusted(), s.RewriteHost}
}

// rewrite gives out the host and the headers of in.
func (rw *rewriter) rewrite(out, in *http.Request) {
	if !rw.rewriteHost {
		out.Host = in.Host
	}
	peer, _, _ := net.SplitHostPort(in.RemoteAddr)
	trusted, _ := adapter.Trusts(rw.trusted, peer)

	header := make(http.Header, len(in.Header)+4)
	for name, values := range in.Header {
		if !isHopByHop(name, in.Header) && !isForged(name, trusted) {
			header[name] = values
		}
	}
	if httpguts.HeaderValuesContainsToken(in.Header["Te"], "trailers") {
		header["Te"] = []string{"trailers"}
	}
	if agents := header["User-Agent"]; len(agents) > 1 || slices.Contains(agents, "") {
		sendAsIs(header, "User-Agent")
	}
	keepAbsent(header, "User-Agent")
	// In HTTP/2, a request with no body can state any length.
	statesNoBody := in.ContentLength == 0 && slices.Equal(header["Content-Length"], []string{"0"})
	if statesNoBody && !slices.Contains(methodsWithBody, in.Method) {
		sendAsIs(header, "Content-Length")
	}
	setForwarded(header, in, peer)
	out.Header = header
}

// methodsWithBody are those for which a transport says Content-Length: 0 by itself.
var methodsWithBody = []string{http.MethodPost, http.MethodPut, http.MethodPatch}

// setForwarded adds what the gateway knows of a client to what a trusted peer has said.
func setForwarded(header http.Header, in *http.Request, peer string) {
	if earlier := header["X-Forwarded-For"]; len(earlier) > 0 {
		peer = strings.Join(earlier, ", ") + ", " + peer
	}
	scheme := "http"
	if in.TLS != nil {
		scheme = "https"
	}
	values := []string{peer, in.Host, scheme} // one allocation for all three
	header["X-Forwarded-For"] = values[0:1:1]
	if header["X-Forwarded-Host"] == nil && in.Host != "" {
		header["X-Forwarded-Host"] = values[1:2:2]
	}
	if header["X-Forwarded-Proto"] == nil {
		header["X-Forwarded-Proto"] = values[2:3:3]
	}
}

// isForged reports whether a header claims to say who the client is, and cannot be believed.
//
// CGI and its heirs turn punctuation into underscores, so that X_Real_IP is X-Real-IP to them.
// Even a trusted proxy passes on such a spelling from its own client, as it does Forwarded.
func isForged(name string, trusted bool) bool {
	if !strings.HasPrefix(name, "X") {
		return name == "Forwarded"
	}
	folded := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' {
			return c
		}
		return '-'
	}, name)
	canonical := http.CanonicalHeaderKey(folded)
	forwarding := strings.HasPrefix(canonical, "X-Forwarded-") || canonical == "X-Real-Ip"
	return forwarding && (!trusted || folded != name)
}

// isRelayedTrailer reports whether a client's trailer goes to the upstream. A transport or an
// upstream would fail the request over a name that no trailer may have.
func isRelayedTrailer(name string) bool {
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidTrailerHeader(name) && !isForged(name, false)
}
