// Package route names the resources of HTTP requests, as in "GET /users/{id}".
package route

import (
	"net/url"
	"path"
	"strings"
)

// Unmatched is the resource of the requests that match no route.
const Unmatched = "unmatched"

// methods are those that a resource can have. Any other is the last.
var methods = [...]string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "OTHER"}

func methodIndex(method string) int {
	for i, known := range methods {
		if method == known {
			return i
		}
	}
	if method == "" || strings.EqualFold(method, "HEAD") {
		return 0
	}
	// Some servers read "get" as GET, so it must not be a way round that limit.
	for i, known := range methods {
		if strings.EqualFold(method, known) {
			return i
		}
	}
	return len(methods) - 1
}

// Method returns a request's method as resources spell it: HEAD is GET, and an unknown
// one is OTHER.
func Method(method string) string { return methods[methodIndex(method)] }

// Clean returns the one spelling of a decoded path.
func Clean(decoded string) string {
	if !strings.HasPrefix(decoded, "/") {
		decoded = "/" + decoded
	}
	return path.Clean(decoded)
}

// ambiguous reports whether a URL's path may have other segments once it is decoded and cleaned.
func ambiguous(u *url.URL) bool {
	return u.RawPath != "" || strings.Contains(u.Path, "/.") || strings.Contains(u.Path, "//")
}

// Literal decodes an escaped path, but for what would change its segments when it is cleaned.
func Literal(escaped string) string {
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		switch decoded, err := url.PathUnescape(segment); {
		case decoded == "." || decoded == "..":
			segments[i] = strings.Repeat("%2E", len(decoded))
		case segment == "" && 0 < i && i < len(segments)-1:
			segments[i] = "%00" // some routers let a parameter be empty
		case err == nil:
			segments[i] = strings.ReplaceAll(decoded, "/", "%2F")
		}
	}
	return strings.Join(segments, "/")
}

// Param returns the value that a path has for the {name} or {name...} of a resource, or "".
// If the path is escaped, so that %2F is no separator, the value is unescaped.
func Param(resource, path string, escaped bool, name string) string {
	_, pattern, _ := strings.Cut(resource, "/")
	rest := strings.TrimPrefix(path, "/")
	for segment := range strings.SplitSeq(pattern, "/") {
		value, after, _ := strings.Cut(rest, "/")
		if own, ok := wildcard(segment); ok && strings.TrimSuffix(own, "...") == name {
			if own != name {
				value = rest
			}
			if !escaped {
				return value
			}
			value, _ = url.PathUnescape(value)
			return value
		}
		if strings.Contains(segment, "*") {
			break // it may stand for any number of segments
		}
		rest = after
	}
	return ""
}

// Recase returns a path with its fixed segments in the letter case that a resource has them in.
func Recase(resource, path string) string {
	_, pattern, _ := strings.Cut(resource, "/")
	start := 1
	for segment := range strings.SplitSeq(pattern, "/") {
		if start > len(path) {
			break
		}
		own, _, _ := strings.Cut(path[start:], "/")
		if own != segment && strings.EqualFold(own, segment) {
			path, own = path[:start]+segment+path[start+len(own):], segment
		}
		start += len(own) + 1
	}
	return path
}

// wildcard returns what is inside the braces of a segment that has nothing else.
func wildcard(segment string) (name string, ok bool) {
	if len(segment) > 2 && segment[0] == '{' && segment[len(segment)-1] == '}' {
		return segment[1 : len(segment)-1], true
	}
	return "", false
}

// CutCatchAll returns a resource without its final * or {name...}, and whether it had one.
func CutCatchAll(resource string) (before string, found bool) {
	if i := strings.LastIndexByte(resource, '{'); i >= 0 && strings.HasSuffix(resource, "...}") {
		return resource[:i], true
	}
	return strings.CutSuffix(resource, "*")
}

// Within reports whether a resource is a route inside a subtree such as "GET /api/".
func Within(resource, subtree string) bool {
	root, _ := CutCatchAll(subtree)
	inner, ok := strings.CutPrefix(resource, root)
	return ok && inner != "" && inner != "*"
}
