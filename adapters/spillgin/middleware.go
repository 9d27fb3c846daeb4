// Package spillgin puts a Guard in front of a gin server.
//
//	router.Use(gin.Recovery(), spillgin.Middleware(guard))
//
// Resources, attributes and answers are those of package spillhttp: the route /users/:id
// is "GET /users/{id}", and /files/*rest is "GET /files/{rest...}".
package spillgin

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/gin-gonic/gin"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/edge"
	"github.com/spillway-go/spillway/internal/route"
)

// Middleware guards the routes that are added after it. A blocked request gets 429, 503
// or 403, and is aborted.
func Middleware(guard *spillway.Guard, opts ...Option) gin.HandlerFunc {
	s := newSettings(opts)
	names := &route.Names{Spell: spell}
	return func(c *gin.Context) {
		if s.Skips(c) {
			c.Next()
			return
		}
		x := exchanges.Get().(*exchange)
		x.request.Request, x.request.params = c.Request, c.Params
		ctx := c.Request.Context()
		resource := cmp.Or(s.Name(c), names.Of(c.Request.Method, c.FullPath()))
		if err := x.call.Enter(ctx, guard, &s.Settings, resource, c, &x.request, true); err != nil {
			x.release()
			s.refuse(c, err)
			return
		}
		x.writer = writer{c.Writer, &x.call}
		c.Writer = &x.writer

		failed := true // stays so if a handler panics
		defer func() {
			edge.Finish(ctx, x.call.Entry, failed)
			if c.Writer == &x.writer { // or else a handler has left a writer that needs ours
				c.Writer = x.writer.ResponseWriter
				x.release()
			}
		}()
		defer edge.FailOnPanic(x.call.Entry)
		if s.QuotaHeaders {
			edge.SetQuota(x.call.Entry, c.Header)
		}
		c.Next()
		failed = !x.call.Excused() && s.failed(c, c.Writer.Status())
	}
}

func (s *settings) refuse(c *gin.Context, err error) {
	c.Abort()
	if block, ok := err.(*entry.BlockError); ok && s.blocked != nil { //nolint:errorlint // Entry does not wrap it.
		edge.ExcuseOuterCalls(c.Writer)
		s.blocked(c, block)
		return
	}
	edge.WriteAnswer(c.Writer, err, s.QuotaHeaders)
}

// WriteBlocked answers and aborts a request as [Middleware] would, for the error of an entry
// that a handler has made itself. The request then counts as neither a failure nor a success.
func WriteBlocked(c *gin.Context, err error) { new(settings).refuse(c, err) }

func spell(pattern string) string {
	if before, name, ok := strings.Cut(pattern, "/*"); ok {
		pattern = before + "/{" + name + "...}"
	}
	return route.Braces(pattern)
}

// An exchange is one request and its answer. It is reused, as gin's own context is.
type exchange struct {
	call    edge.Call[*gin.Context]
	request request
	writer  writer
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (x *exchange) release() {
	*x = exchange{}
	exchanges.Put(x)
}

type request struct {
	edge.HTTPRequest
	params gin.Params
}

// Param leaves out the slash that gin alone puts before a catch-all.
func (r *request) Param(name string) string { return strings.TrimPrefix(r.params.ByName(name), "/") }

// A writer notes whether an answer is a stream.
type writer struct {
	gin.ResponseWriter
	edge.Observer
}

func (w *writer) Flush() {
	w.Untimed()
	w.ResponseWriter.Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.Untimed()
	return w.ResponseWriter.Hijack()
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
