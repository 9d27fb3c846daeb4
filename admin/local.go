package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/scope"
)

// forwardingHeader matches the names of the headers that proxies add, such as Via,
// X-Forwarded-Proto, X_Real_IP and CF-Connecting-IP.
var forwardingHeader = regexp.MustCompile(`(?i)^via$|^cdn.loop$|^x.(envoy|original).|forwarded|` +
	`(client|real|connecting|originating|remote|user|viewer).?(ip|addr)`)

// remoteSign returns what shows that a request may have been made on another machine, or ""
// if the request is local. ownName is a name of this machine besides localhost, or "".
func remoteSign(r *http.Request, ownName string) string {
	if !peerOf(r).IsLoopback() {
		return "comes from another machine"
	}
	for name := range r.Header {
		if forwardingHeader.MatchString(name) {
			return "has a proxy's header, " + name
		}
	}
	if !namesThisMachine(r.Host, ownName) {
		return "has a Host other than localhost or a loopback address"
	}
	// A bare proxy_pass in nginx adds no header and sends the upstream's address as Host.
	// But most versions speak HTTP/1.0 to an upstream, which no browser or scraper does.
	if !r.ProtoAtLeast(1, 1) {
		return "is in HTTP/1.0, as from a proxy"
	}
	return ""
}

// namesThisMachine reports whether a Host header does. It does not if a proxy has passed on a
// public name, or if a site has pointed its own name at 127.0.0.1 to read the dashboard through
// an operator's browser. Any port will do, since a tunnel changes it.
func namesThisMachine(hostHeader, ownName string) bool {
	host := (&url.URL{Host: hostHeader}).Hostname()
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback()
	}
	return strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, ownName)
}

// peerOf returns the address at the other end of a request's connection, or the zero Addr if
// it has none. A peer on a Unix socket counts as loopback.
func peerOf(r *http.Request) netip.Addr {
	if peer := parseAddress(scope.WithoutPort(r.RemoteAddr)); peer.IsValid() {
		return peer
	}
	_, onSocket := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	if onSocket || r.RemoteAddr == "@" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.Addr{}
}

// parseAddress returns the one form of an address, or the zero Addr if text is no address.
func parseAddress(text string) netip.Addr {
	addr, _ := netip.ParseAddr(text)
	return addr.Unmap().WithZone("")
}

// privateByDefault lets only local requests reach next, unless the settings say who else may.
func privateByDefault(s settings, next http.Handler) http.Handler {
	if s.hasToken() || s.publicView {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sign := remoteSign(r, s.loopbackName); sign != "" {
			writeProblem(w, refuse(http.StatusForbidden,
				"this dashboard has no token, so it answers only its own machine, and this request %s; "+
					"open it at localhost, or give it a token (admin.WithToken, or the setting admin.token), "+
					"or let everyone look (admin.WithPublicView, or the setting admin.public_view)", sign))
			return
		}
		next.ServeHTTP(w, r)
	})
}
