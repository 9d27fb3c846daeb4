package edge

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/spillway-go/spillway/internal/route"
)

// An HTTPRequest is the [Request] of the frameworks that build on net/http.
type HTTPRequest struct {
	*http.Request
	// Route is the resource whose parameters the path has. Escaped says that a router
	// matched it, which splits a path before it decodes it.
	Route   string
	Escaped bool
}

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
func (r *HTTPRequest) Path() (decoded, raw string) { return r.URL.Path, r.URL.RawPath }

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

// Query implements [Request]. It finds what [url.URL.Query] would, without building a map.
func (r *HTTPRequest) Query(name string) string {
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if key, _ = url.QueryUnescape(key); key != name || strings.Contains(pair, ";") {
			continue
		}
		if value, err := url.QueryUnescape(value); err == nil {
			return value
		}
	}
	return ""
}

// Cookie implements [Request].
func (r *HTTPRequest) Cookie(name string) string {
	if cookie, err := r.Request.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// Param implements [Request].
func (r *HTTPRequest) Param(name string) string {
	if r.Escaped {
		return route.Param(r.Route, r.URL.EscapedPath(), true, name)
	}
	return route.Param(r.Route, route.Clean(r.URL.Path), false, name)
}

// Peer implements [Request].
func (r *HTTPRequest) Peer() string { return r.RemoteAddr }
