package adapter

import (
	"context"
	"net/http"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
)

// An Exchange is one request to a server that builds on net/http, from the middleware's first
// sight of it to its end. Handlers can keep its parts for any time, so it is never reused.
type Exchange[R any] struct {
	HTTPRequest
	Call  Call[R]
	Clock ClientClock

	inner     http.Request // what the handler gets
	admission Admission
	body      body
}

// HasAdmitted reports whether a middleware further out has made this call of a request already.
func (s *Settings[R]) HasAdmitted(g *spillway.Guard, resource string, r *http.Request, w http.ResponseWriter) bool {
	outer, ok := Admitted(r.Context(), Identity{g, resource, r.RequestURI})
	if ok {
		s.SetQuota(outer, w.Header().Set)
	}
	return ok
}

// BeforeOwnAnswer prepares w for the program's own answer to a block.
func (s *Settings[R]) BeforeOwnAnswer(w http.ResponseWriter, block *entry.BlockError) {
	ExcuseOuterCalls(w)
	if s.QuotaHeaders {
		SetUsedUp(block, w.Header().Set)
	}
}

// Admit asks a Guard to admit r, which is to be answered through w. self is the adapter's
// exchange, which embeds x. Whatever the outcome, the request that it returns takes the place
// of r, whose body may have been read in part.
func (x *Exchange[R]) Admit(
	g *spillway.Guard, s *Settings[R], resource string, native R, w http.ResponseWriter, r *http.Request, self Request,
) (*http.Request, error) {
	x.Request = r
	x.body = body{outer: r, inner: &x.inner, clock: &x.Clock}
	err := x.Call.Enter(r.Context(), g, s, resource, native, self, true)
	if err != nil && x.body.ahead == nil {
		return r, err
	}

	x.admission = Admission{r.Context(), Identity{g, resource, r.RequestURI}, x.Call.Entry}
	x.inner = *r.WithContext(&x.admission)
	if hasBody(r) {
		x.body.source, x.inner.Body = r.Body, &x.body
	}
	if err != nil {
		if x.body.release() {
			w.Header().Set("Connection", "close") // or the server would wait for that read before it answers
		}
		return &x.inner, err
	}
	if s.QuotaHeaders {
		s.SetQuota(x.Call.Entry, w.Header().Set)
	}
	return &x.inner, nil
}

func hasBody(r *http.Request) bool {
	return r.Body != nil && r.Body != http.NoBody && (r.ContentLength != 0 || r.ProtoMajor < 2)
}

// Watch reads the body of a waiting request ahead. Only at its end does an HTTP/1 server start
// to look out for the client's leaving.
func (x *Exchange[R]) Watch(ctx context.Context) (watched context.Context, stop func()) {
	if x.ProtoMajor >= 2 || !hasBody(x.Request) {
		return ctx, func() {}
	}
	x.body.ahead = startReadingAhead(x.Body)
	return ctx, x.body.ahead.stop
}

// Finish ends the call of an admitted request. The client's own faults are not the resource's:
// neither the time that it has taken, nor a failure after its body could not be read.
func (x *Exchange[R]) Finish(failed bool) {
	if waited := x.Clock.Total(); waited > 0 {
		chain.Handle(x.Call.Entry).Discount(waited)
	}
	if x.body.broken.Load() {
		x.Call.Fail(context.Canceled)
		failed = false
	}
	Finish(x.Context(), x.Call.Entry, failed)
	x.body.release()
	x.handBack()
}

// handBack shows those further out what they would have seen had the handler got their own
// request: metrics go by its pattern, and the server removes the files of its form.
func (x *Exchange[R]) handBack() {
	outer, inner := x.Request, &x.inner
	if inner.Pattern != outer.Pattern {
		outer.Pattern = inner.Pattern
	}
	if inner.Form != nil || inner.MultipartForm != nil {
		outer.Form, outer.PostForm, outer.MultipartForm = inner.Form, inner.PostForm, inner.MultipartForm
	}
}
