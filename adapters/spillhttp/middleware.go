// Package spillhttp puts a Guard in front of an HTTP server, or behind a client.
//
//	http.ListenAndServe(addr, spillhttp.Middleware(guard)(mux))
//
// A request's resource is its method and route, as in "GET /users/{id}". Rules can match
// and key on its attributes ip, method, host, path, header.NAME, query.NAME, cookie.NAME
// and param.NAME.
package spillhttp

import (
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/edge"
	"github.com/spillway-go/spillway/internal/route"
)

// Middleware returns a function that guards a handler. A blocked request gets 429, 503
// or 403, and the handler does not run.
//
// Around a [*http.ServeMux], or around one of its handlers, the routes are those of the
// mux. Around anything else they are the resources that the rules name: see
// [spillway.Guard.Route].
func Middleware(guard *spillway.Guard, opts ...Option) func(http.Handler) http.Handler {
	s := newSettings(edge.ServerFailed, opts)
	names := &route.Names{Spell: spell}
	return func(next http.Handler) http.Handler {
		mux, _ := next.(*http.ServeMux)
		resolver, _ := next.(route.Resolver)
		return &handler{settings: s, guard: guard, names: names, next: next, mux: mux, resolver: resolver}
	}
}

type handler struct {
	*settings
	guard    *spillway.Guard
	names    *route.Names
	next     http.Handler
	mux      *http.ServeMux // next, if it is one
	resolver route.Resolver // likewise
}

// An exchange is one request and its answer. Like the server's own, it is reused once the
// handler has returned.
type exchange struct {
	writer  edge.Writer
	call    edge.Call[*http.Request]
	request edge.HTTPRequest
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.Skips(r) {
		h.next.ServeHTTP(w, r)
		return
	}
	x := exchanges.Get().(*exchange)
	x.request.Request = r
	x.request.Route, x.request.Escaped = h.route(r)
	resource := h.Name(r)
	if resource == "" {
		resource = x.request.Route
	}
	if err := x.call.Enter(r.Context(), h.guard, &h.Settings, resource, r, &x.request, true); err != nil {
		x.release()
		h.refuse(w, r, err)
		return
	}
	x.writer = edge.Writer{ResponseWriter: w, Observer: &x.call}

	failed := true // stays so if the handler panics
	defer func() {
		edge.Finish(r.Context(), x.call.Entry, failed)
		x.release()
	}()
	defer edge.FailOnPanic(x.call.Entry)
	if h.QuotaHeaders {
		edge.SetQuota(x.call.Entry, w.Header().Set)
	}
	h.next.ServeHTTP(&x.writer, r)
	failed = !x.call.Excused() && h.failed(r, x.writer.Status())
}

func (x *exchange) release() {
	*x = exchange{}
	exchanges.Put(x)
}

// redirect is the type of the handler that a mux gives a path which lacks its final slash.
var redirect = reflect.TypeOf(http.RedirectHandler("/", http.StatusTemporaryRedirect))

// route returns the resource of a request, and whether a router chose it.
func (h *handler) route(r *http.Request) (resource string, routed bool) {
	pattern := r.Pattern
	switch {
	case h.mux != nil:
		var handler http.Handler
		handler, pattern = h.mux.Handler(r)
		if r.Method == http.MethodConnect && reflect.TypeOf(handler) == redirect {
			return h.named(r) // the pattern may be the raw path
		}
	case pattern == "":
		return h.named(r)
	}
	// A subtree may well have another router in it, whose routes the rules name.
	if strings.HasSuffix(pattern, "/") || strings.HasSuffix(pattern, "*") {
		subtree := h.names.Of(r.Method, pattern)
		if named, split := h.named(r); route.Within(named, subtree) {
			return named, split
		}
		return subtree, true
	}
	return h.names.Of(r.Method, pattern), true
}

// named returns the route that the rules name for a request, and whether it takes the path
// as a router splits it.
func (h *handler) named(r *http.Request) (resource string, split bool) {
	return route.Name(h.guard.Route, h.resolver, r.Method, r.URL)
}

// constraint is the regular expression that some routers allow after a parameter's name.
var constraint = regexp.MustCompile(`\{(\w+):(?:[^{}]|\{[^{}]*\})*\}`)

// spell returns the path of a pattern, which may begin with a method and a host.
func spell(pattern string) string {
	_, path, _ := strings.Cut(pattern, "/")
	return "/" + constraint.ReplaceAllString(strings.TrimSuffix(path, "{$}"), "{$1}")
}

func (h *handler) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if block, ok := err.(*entry.BlockError); ok && h.blocked != nil { //nolint:errorlint // Entry does not wrap it.
		edge.ExcuseOuterCalls(w)
		h.blocked(w, r, block)
		return
	}
	edge.WriteAnswer(w, err, h.QuotaHeaders)
}

// WriteBlocked answers a request as [Middleware] would, for the error of an entry that a
// handler has made itself. The request then counts as neither a failure nor a success.
func WriteBlocked(w http.ResponseWriter, err error) { edge.WriteAnswer(w, err, false) }
