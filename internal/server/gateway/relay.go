package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"
)

// A relay is one attempt to pass a request to an upstream, and the answer back.
//
// It stands in for [net/http/httputil.ReverseProxy], which does not leave a request as it is:
// that drops parts of queries, trailers, and bytes that follow a request for an upgrade, and
// holds back answers of known length.
type relay struct {
	w      http.ResponseWriter // the middleware's
	r      *http.Request
	client *client
	upload *upload       // nil if the request has no body
	conn   *upstreamConn // the last that the request was given; nil in HTTP/2

	trace    httptrace.ClientTrace
	interims interims

	headerMu  sync.Mutex
	headerDue bool // the headers are written, and a timer may send them
}

func newRelay(w http.ResponseWriter, r *http.Request) *relay {
	return &relay{w: w, r: r, client: clientOf(w), interims: interims{w: w, dropped: !r.ProtoAtLeast(1, 1)}}
}

type relayKey struct{}

// relayOf returns the relay of a request that a transport is sending, or dialing for.
func relayOf(ctx context.Context) *relay { return ctx.Value(relayKey{}).(*relay) }

// roundTrip sends the request, and returns the headers of the final answer.
func (x *relay) roundTrip(u *upstream, rw *rewriter) (*http.Response, error) {
	out := &http.Request{Method: x.r.Method, URL: upstreamURL(u.url, x.r.URL)}
	rw.rewrite(out, x.r)
	transport := u.usual
	if x.client.sentInVain {
		transport = u.fresh
	}
	if protocols := upgradesOf(x.r); protocols != nil {
		out.Header["Connection"], out.Header["Upgrade"] = []string{"Upgrade"}, protocols
		transport = u.fresh
	}
	if x.client.grpc != nil {
		transport = u.grpc
	}

	ctx := x.r.Context()
	x.trace.GotConn, x.trace.Got1xxResponse = x.gotConn, x.interims.receive
	if x.client.body != nil {
		x.attachBody(out, u.patience)
		ctx = x.upload.ctx
	}
	ctx = context.WithValue(httptrace.WithClientTrace(ctx, &x.trace), relayKey{}, x)
	res, err := transport.RoundTrip(out.WithContext(ctx))
	if errors.Is(err, errConnectionLost) {
		x.client.sentInVain = true
		res, err = u.fresh.RoundTrip(out.WithContext(ctx))
	}
	x.interims.close()
	if err != nil && errors.Is(context.Cause(ctx), errUpstreamStalled) {
		return nil, errUpstreamStalled
	}
	if err != nil {
		return nil, err
	}
	if err := checkAnswer(x.r, res); err != nil {
		return nil, errors.Join(err, res.Body.Close())
	}
	return res, nil
}

func (x *relay) gotConn(info httptrace.GotConnInfo) {
	x.conn, _ = info.Conn.(*upstreamConn)
	if x.conn != nil && x.upload != nil {
		x.upload.use(x.conn)
	}
}

var errConnectionLost = errors.New("a kept connection was closed without an answer")

// refuseRetry is a transport's Proxy, the one hook that can stop its retries.
//
// If a kept connection closes without an answer, a transport sends a request with no body again
// on each of the others in turn. So one request that kills a worker could kill them all.
// The relay sends it once more, on a new connection.
func refuseRetry(out *http.Request) (*url.URL, error) {
	if x := relayOf(out.Context()); x.conn != nil && x.upload == nil {
		return nil, errConnectionLost
	}
	return nil, nil
}

func checkAnswer(r *http.Request, res *http.Response) error {
	switch status := res.StatusCode; {
	case status == http.StatusSwitchingProtocols:
		return checkUpgrade(r, res)
	case status < http.StatusOK || status > 999:
		return fmt.Errorf("%d is no final status", status)
	}
	return nil
}

// attachBody gives out the client's body and trailers.
func (x *relay) attachBody(out *http.Request, patience time.Duration) {
	body := x.client.body
	out.ContentLength = x.r.ContentLength
	if out.ContentLength < 0 || body.declared != nil {
		out.ContentLength, out.TransferEncoding, out.Trailer = -1, []string{"chunked"}, http.Header{}
	}
	for _, name := range body.declared {
		if isRelayedTrailer(name) {
			out.Trailer[name] = nil
		}
	}
	x.interims.expect(body)

	trailer := out.Trailer
	copyTrailers := func() {
		for name, values := range body.request.Trailer {
			if isRelayedTrailer(name) {
				trailer[name] = values
			}
		}
	}
	x.upload = &upload{chunked: out.ContentLength < 0, ready: x.interims.awaitContinue, atEnd: copyTrailers, patience: patience}
	x.upload.body.source = x.r.Body
	if x.client.grpc != nil {
		x.upload.body.source = io.TeeReader(x.r.Body, &x.client.grpc.sent)
	}
	out.Body, out.GetBody = x.upload.begin(x.r.Context(), &x.trace), x.upload.again
}

// end must be called when the attempt is over.
func (x *relay) end() {
	if x.upload != nil {
		x.upload.end()
	}
}
