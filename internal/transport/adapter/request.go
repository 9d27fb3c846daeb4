// Package adapter is what all adapters share: the attributes of a request, its client's
// address, the answer to a blocked one, and what counts as a failure.
package adapter

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A Request is what a framework knows of one request. Each method is called only if a rule
// needs it, and what it returns is not kept after the call has exited.
type Request interface {
	Method() string
	Host() string
	// Path and Query return those parts of the target as the client sent them.
	Path() string
	Query() string
	// Header returns the first value of a header, whose name may be in any letter case.
	Header(name string) string
	// ForwardedFor returns each line of X-Forwarded-For.
	ForwardedFor() []string
	Cookie(name string) string
	// Route returns the resource that the path has, and whether a router chose it.
	Route() (resource string, routed bool)
	// Param returns a parameter of the route that a router chose.
	Param(name string) string
	// Peer returns the address of the other end of the connection, with or without a port.
	// On a Unix socket it starts with "@" or "/".
	Peer() string
}

// An Extended is a [Request] whose resource may have been extended, by [route.Table.WithParts] or
// [route.Table.WithWholePath]. It has the parameters of all the routes concerned.
type Extended interface {
	// Origin returns the resource that the request had earlier, and the path before it lost its
	// start. Either may be "".
	Origin() (earlier, whole string)
}

// attribute returns one of the attributes that every adapter gives.
func attribute(r Request, name string, trusted []netip.Prefix) string {
	switch kind, key, _ := strings.Cut(name, "."); kind {
	case "header":
		return r.Header(key)
	case "query":
		return queryValue(r.Query(), key)
	case "cookie":
		return r.Cookie(key)
	case "param":
		return paramValue(r, key)
	}
	switch name {
	case "ip":
		return ClientAddress(r, trusted)
	case "method":
		return route.Method(r.Method())
	case "host":
		return strings.TrimSuffix(strings.ToLower(scope.WithoutPort(r.Host())), ".")
	case "path":
		return pathValue(r)
	case chain.Preflight:
		if r.Method() == http.MethodOptions {
			return r.Header("Access-Control-Request-Method")
		}
	}
	return ""
}

// ClientAddress returns the address of whoever made a request: its peer or, if that is a
// trusted proxy, the rightmost hop of X-Forwarded-For that is not one. Clients can write
// what lies to the left of that. A hop that is no address ends the search at the proxy
// that reported it.
func ClientAddress(r Request, trusted []netip.Prefix) string {
	client := peerAddress(r.Peer(), trusted)
	if isProxy, _ := Trusts(trusted, client); !isProxy {
		return client
	}
	for _, line := range slices.Backward(r.ForwardedFor()) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			hop := scope.WithoutPort(strings.TrimSpace(line[comma+1:]))
			line = line[:max(comma, 0)]
			if hop == "" {
				continue
			}
			isProxy, isAddress := Trusts(trusted, hop)
			if isAddress {
				client = hop
			}
			if !isProxy {
				return client
			}
		}
	}
	return client
}

// peerAddress returns the address of a peer with no port. One on a Unix socket is on this
// machine, so it counts as loopback, in the family that is trusted.
func peerAddress(peer string, trusted []netip.Prefix) string {
	if !strings.HasPrefix(peer, "@") && !strings.HasPrefix(peer, "/") {
		return scope.WithoutPort(peer)
	}
	if isTrusted, _ := Trusts(trusted, "::1"); isTrusted {
		return "::1"
	}
	return "127.0.0.1"
}

// Trusts reports whether an address with no port is in one of the ranges. If there are
// any, it also reports whether it is an address at all.
func Trusts(trusted []netip.Prefix, address string) (isTrusted, isAddress bool) {
	if len(trusted) == 0 {
		return false, false
	}
	addr, err := netip.ParseAddr(address)
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(addr) }), err == nil
}
