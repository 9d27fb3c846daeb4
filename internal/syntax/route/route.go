// Package route names the resources of HTTP requests, as in "GET /users/{id}".
//
// Two things are ambiguous here, and each is settled in one place. People spell a route in
// many ways: [Parse] reads them all, and gives equal routes one key. Servers read a path in
// many ways: [Readings] lists them all, and a [Table] gives a request the route of each.
//
// A request that has more than one route gets their [Join] as its resource.
package route

import (
	"slices"
	"strings"
)

// Unmatched is the resource of the requests that match no route.
const Unmatched = "unmatched"

// methods are those that a resource can have. The last stands for every other method.
var methods = [...]string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "OTHER"}

// methodIndex returns the place in methods of a request's method. Some servers read "get"
// as GET, so letter case must not be a way round a limit.
func methodIndex(method string) int {
	if method == "GET" {
		return 0
	}
	return searchMethods(method)
}

func searchMethods(method string) int {
	if i := slices.Index(methods[:], method); i >= 0 {
		return i
	}
	if method == "" || strings.EqualFold(method, "HEAD") {
		return 0
	}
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

// IsMethod reports whether a request's resource can have this method, in any letter case.
func IsMethod(text string) bool { return strings.EqualFold(text, Method(text)) }

const separator = " | "

// Join returns the resource of a request that may be for any of several routes, as in
// "GET /users/me | GET /users/{id}". Such a call meets the rules of each, and is in the
// statistics of the first.
func Join(resources []string) string { return strings.Join(resources, separator) }

// Split undoes [Join]. It returns nil for any other resource.
func Split(resource string) []string {
	if strings.IndexByte(resource, '|') < 0 || !strings.Contains(resource, separator) { // the first is quicker
		return nil
	}
	parts := strings.Split(resource, separator)
	for _, part := range parts {
		r, isRoute := Parse(part)
		hasOneMethod := isRoute && !r.IsBare() && IsMethod(r.Method)
		if !hasOneMethod && part != Unmatched {
			return nil
		}
	}
	return parts
}

// Routes returns the routes of a [Join], and any other resource by itself.
func Routes(resource string) []string {
	if parts := Split(resource); parts != nil {
		return parts
	}
	return []string{resource}
}

// First returns the first route of a [Join], and any other resource as it is.
func First(resource string) string {
	if parts := Split(resource); parts != nil {
		return parts[0]
	}
	return resource
}

// CutCatchAll returns a resource without its final * or {name...}, and whether it had one.
func CutCatchAll(resource string) (before string, found bool) {
	if i := strings.LastIndexByte(resource, '{'); i >= 0 && strings.HasSuffix(resource, "...}") {
		return resource[:i], true
	}
	return strings.CutSuffix(resource, "*")
}
