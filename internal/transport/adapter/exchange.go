package adapter

import (
	"context"
	"net/http"
	"slices"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// An Exchange is one request to a server that builds on net/http, from the middleware's first
// sight of it to its end. No handler can reach it, so it may be reused. Handlers do get the
// [Progress] and the body, which therefore belong to one request for good.
type Exchange[R any] struct {
	HTTPRequest
	Call Call[R]

	inFlight inFlight
	listings [2]Listing
	listed   bool
	body     *body // nil unless the request has one
}

// Uncounted returns the resource under which a layer is to count a request, or "" if layers further
// out have made that call already. Options get native, the framework's own form of the request.
func (s *Settings[R]) Uncounted(layer *Layer, r *HTTPRequest, native R, w http.ResponseWriter) string {
	resource := s.Name(native)
	if resource == "" {
		if !hasItsPath(r.Request) {
			layer.restorePrefix(r, w)
		}
		resource = r.Resource
	}
	if layer.isAlone() && !wrapsOurs(w) {
		return resource
	}

	isCounted := func(resource string) bool {
		outer, found := layer.findOuter(resource, r.Request, w)
		if found {
			s.SetQuota(outer, w.Header().Set)
		}
		return found
	}
	if routes := route.Split(resource); routes != nil {
		return route.Join(slices.DeleteFunc(routes, isCounted))
	}
	if isCounted(resource) {
		return ""
	}
	return resource
}

// list lets layers further in find the call. Middleware in between may replace the headers of the
// answer, as [http.TimeoutHandler] does, or those of the request, but seldom both. A test may serve
// one request many times at once, so a layer must not find itself by the request alone.
func (x *Exchange[R]) list(layer *Layer, w http.ResponseWriter) {
	id := x.inFlight.identity
	x.listings[0] = Listing{Address: addressOf(w.Header()), Identity: id, Entry: x.Call.Entry}
	x.listings[1] = Listing{Address: addressOf(x.Request.Header), Identity: id, Entry: x.Call.Entry, HiddenFrom: layer}
	x.listings[0].Add()
	x.listings[1].Add()
}

// BeforeOwnAnswer prepares w for the program's own answer to a block.
func (s *Settings[R]) BeforeOwnAnswer(w http.ResponseWriter, block *entry.BlockError) {
	ExcuseOuterCalls(w)
	if s.QuotaHeaders {
		SetUsedUp(block, w.Header().Set)
	}
}

// Admit asks the layer's Guard to admit x.Request, which is to be answered through w. Attributes come
// from self, which is x or the adapter's type that embeds x.
//
// Whatever the outcome, the request that Admit returns takes the place of the original, whose body
// may have been read in part.
func (x *Exchange[R]) Admit(layer *Layer, s *Settings[R], resource string, native R, self Request, w http.ResponseWriter) (*http.Request, error) {
	x.body = nil
	x.inFlight.identity = Identity{layer.Guard, resource, x.RequestURI}
	if err := x.Call.Enter(x.Context(), layer.Guard, s, resource, native, self, true); err != nil {
		if x.body == nil {
			return x.Request, err
		}
		if isReading := x.body.release(); isReading && x.ProtoMajor < 2 {
			w.Header().Set("Connection", "close") // or the server would wait for that read before it answers
		}
		return &x.body.inner, err
	}

	x.listed = !layer.isAlone()
	if x.listed {
		x.list(layer, w)
	}
	if s.QuotaHeaders {
		s.SetQuota(x.Call.Entry, w.Header().Set)
	}
	if !hasBody(x.Request) {
		return x.Request, nil
	}
	if x.body == nil {
		x.body = newBody(x.Request)
	}
	return &x.body.inner, nil
}

func hasBody(r *http.Request) bool {
	return r.Body != nil && r.Body != http.NoBody && (r.ContentLength != 0 || r.ProtoMajor < 2)
}

// Watch reads the body of a waiting request ahead; see [readAhead].
func (x *Exchange[R]) Watch(ctx context.Context) (watched context.Context, stop func()) {
	if !hasBody(x.Request) {
		return ctx, func() {}
	}
	x.body = newBody(x.Request)
	x.body.beginWait()
	return ctx, x.body.endWait
}

// Progress returns the start of the progress of an admitted request.
func (x *Exchange[R]) Progress() Progress {
	x.inFlight.entry, x.inFlight.clock = x.Call.Entry, nil
	if x.body != nil {
		x.inFlight.clock = &x.body.clock
	}
	return Progress{call: &x.inFlight}
}

// Finish ends the call of an admitted request. The client's own faults are not the resource's:
// neither the time that it has taken, nor a failure after its body could not be read.
func (x *Exchange[R]) Finish(p *Progress, failed bool) {
	p.call = nil
	if x.listed {
		x.listings[0].Remove()
		x.listings[1].Remove()
	}
	if clock := x.inFlight.clock; clock != nil {
		chain.Handle(x.Call.Entry).Discount(clock.total())
	}
	if x.body != nil && x.body.broken.Load() {
		x.Call.Fail(context.Canceled)
		failed = false
	}
	Finish(x.Context(), x.Call.Entry, failed)
	if x.body != nil {
		x.body.release()
		x.body.handBack()
	}
}
