package route

import (
	"net/url"
	"strings"
)

// A Resolver is a handler that serves some paths as they are once decoded and cleaned, where
// a router would split them as they were sent.
type Resolver interface {
	Resolves(u *url.URL) bool
}

// Name returns the resource of a request among the routes that find knows, as [Table.Find]
// does, and whether it takes the path as a router splits it. Routers give /users/a%2Fb and
// /users/%2e%2e to /users/{id}, so those must not get past its limit by having no route, or a
// broader one, once they are cleaned. The request's handler is next, or nil if it is no Resolver.
func Name(find func(method, path string) string, next Resolver, method string, u *url.URL) (resource string, split bool) {
	resource = find(method, u.Path)
	_, broad := CutCatchAll(resource)
	if !broad && resource != Unmatched || !ambiguous(u) || next != nil && next.Resolves(u) {
		return resource, false
	}
	if other := find(method, Literal(u.EscapedPath())); other != Unmatched && (!broad || Within(other, resource)) {
		return other, true
	}
	return resource, false
}

// A Proxy is the [Resolver] of a handler that passes requests on with [CleanKeepingSlash].
type Proxy struct {
	// KeepEncodedSlashes leaves %2F as it is in a path that is otherwise clean.
	KeepEncodedSlashes bool
}

// Resolves reports whether an upstream gets a path with other segments than were sent.
func (p Proxy) Resolves(u *url.URL) bool {
	return CleanKeepingSlash(u.Path) != u.Path || !p.KeepEncodedSlashes && strings.Contains(strings.ToUpper(u.RawPath), "%2F")
}

// CleanKeepingSlash is like [Clean], but keeps a final slash.
func CleanKeepingSlash(path string) string {
	clean := Clean(path)
	switch {
	case clean == "/" || !strings.HasSuffix(path, "/"):
		return clean
	case clean == path[:len(path)-1]:
		return path
	}
	return clean + "/"
}
