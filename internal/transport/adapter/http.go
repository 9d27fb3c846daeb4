package adapter

import (
	"net"
	"net/http"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/route"
)

// An HTTPRequest is the [Request] of the frameworks that build on net/http.
type HTTPRequest struct {
	*http.Request
	// Resource is the route that the path has. Routed says that a router chose it.
	Resource string
	Routed   bool

	earlier, whole string // see [Extended]
}

// Origin implements [Extended].
func (r *HTTPRequest) Origin() (earlier, whole string) { return r.earlier, r.whole }

// Method implements [Request].
func (r *HTTPRequest) Method() string { return r.Request.Method }

// Host implements [Request].
func (r *HTTPRequest) Host() string {
	if r.Request.Host == "" {
		return r.URL.Host
	}
	return r.Request.Host
}

// Path implements [Request].
func (r *HTTPRequest) Path() string { return route.Sent(r.URL) }

// Query implements [Request].
func (r *HTTPRequest) Query() string { return r.URL.RawQuery }

// Header implements [Request].
func (r *HTTPRequest) Header(name string) string {
	if strings.EqualFold(name, "Host") { // net/http takes it out of the map
		return r.Host()
	}
	// Get would allocate the canonical form of the name, which rules have in lower case.
	key := append(make([]byte, 0, 64), name...)
	for i, c := range key {
		switch first := i == 0 || key[i-1] == '-'; {
		case first && 'a' <= c && c <= 'z':
			key[i] -= 'a' - 'A'
		case !first && 'A' <= c && c <= 'Z':
			key[i] += 'a' - 'A'
		}
	}
	if values := r.Request.Header[string(key)]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// ForwardedFor implements [Request].
func (r *HTTPRequest) ForwardedFor() []string { return r.Request.Header["X-Forwarded-For"] }

// Cookie implements [Request].
func (r *HTTPRequest) Cookie(name string) string {
	if cookie, err := r.Request.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// Route implements [Request].
func (r *HTTPRequest) Route() (resource string, routed bool) { return r.Resource, r.Routed }

// Param implements [Request].
func (r *HTTPRequest) Param(name string) string { return route.Param(r.Resource, r.Path(), name) }

// Peer implements [Request].
func (r *HTTPRequest) Peer() string {
	if r.RemoteAddr == "" { // as some systems have it for a Unix socket
		if _, isUnix := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); isUnix && r.RequestURI != "" {
			return "@"
		}
	}
	return r.RemoteAddr
}
