package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// headerDelay is how long the headers of an answer of known length wait for the first of its
// body. Most answers then take one write.
const headerDelay = 10 * time.Millisecond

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

// deliver passes on a final answer. After an error the answer is broken, and must be aborted.
func (x *relay) deliver(res *http.Response) error {
	x.writeHeader(res)
	x.interims.letBodyProceed() // a client may send it unasked
	if err := x.copyBody(res); err != nil {
		return err
	}
	for name, values := range res.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
	if x.client.grpc != nil {
		x.endGRPC(res)
	} else {
		x.finishUpload(res)
	}
	return nil
}

func (x *relay) writeHeader(res *http.Response) {
	header := x.w.Header()
	copyEndToEnd(header, res.Header)
	if res.StatusCode == http.StatusNotModified {
		sendAsIs(header, "Content-Type")
	}
	keepAbsent(header, "Content-Type")
	keepAbsent(header, "Date")
	if len(res.Trailer) > 0 {
		header["Trailer"] = []string{strings.Join(slices.Sorted(maps.Keys(res.Trailer)), ", ")}
		if x.r.ProtoMajor == 1 && x.r.ProtoMinor > 0 && !x.isBodyless(res) {
			delete(header, "Content-Length") // HTTP/1.1 has trailers only after chunks
		}
	}
	if x.r.ProtoMajor == 2 {
		keepAbsent(header, "Content-Length")
	} else if x.client.stillSending() && (res.Close || refusesBody(res)) {
		header["Connection"] = []string{"close"}
	}
	if !x.r.ProtoAtLeast(1, 1) && res.ContentLength < 0 {
		x.client.beginUnframed()
	}
	x.client.relayed = true
	x.w.WriteHeader(res.StatusCode)
	for name := range res.Trailer {
		delete(header, name) // or the server would repeat a header of that name as a trailer
	}
	if kind := res.Header["Content-Type"]; len(kind) > 0 && strings.HasPrefix(kind[0], "text/event-stream") {
		x.markStream()
	}
}

// markStream makes the middleware stop timing the call.
func (x *relay) markStream() { _ = http.NewResponseController(x.w).Flush() } // see [client.FlushError]

// refusesBody reports whether an answer means that the upstream has no use for more of the request.
func refusesBody(res *http.Response) bool { return res.StatusCode >= http.StatusMultipleChoices }

// isBodyless reports whether an answer has no body, whatever length it states.
func (x *relay) isBodyless(res *http.Response) bool {
	return res.ContentLength == 0 || x.r.Method == http.MethodHead ||
		res.StatusCode == http.StatusNoContent || res.StatusCode == http.StatusNotModified
}

// copyBody passes on each piece of an answer's body as it arrives.
func (x *relay) copyBody(res *http.Response) error {
	if x.isBodyless(res) {
		return nil
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)

	left := res.ContentLength // stays negative if the length is unknown
	n, err := x.readFirst(res, buf[:])
	for {
		if n > 0 {
			// The last piece goes when the call has exited, so that the client's next request finds the permit free.
			left -= int64(n)
			x.client.flushes = left != 0
			if _, err := x.w.Write(buf[:n]); err != nil {
				return fmt.Errorf("%w: %w", errClientGone, err)
			}
			if x.client.grpc != nil {
				x.noteReceived(buf[:n])
			}
		}
		if err == io.EOF { //nolint:errorlint // A reader returns it bare, and may wrap it in a true error.
			return nil
		}
		if err != nil {
			return err
		}
		n, err = res.Body.Read(buf[:])
	}
}

var errClientGone = errors.New("the client takes no more of the answer")

// readFirst reads the first piece of an answer's body, and sees that the headers do not wait for it.
func (x *relay) readFirst(res *http.Response, p []byte) (int, error) {
	if res.ContentLength < 0 {
		_ = x.client.flush() // if the client has gone, the read is canceled
		return res.Body.Read(p)
	}
	x.headerDue = true
	timer := time.AfterFunc(headerDelay, x.flushHeader)
	n, err := res.Body.Read(p)
	timer.Stop()
	x.headerMu.Lock()
	x.headerDue = false
	x.headerMu.Unlock()
	return n, err
}

func (x *relay) flushHeader() {
	x.headerMu.Lock()
	defer x.headerMu.Unlock()
	if x.headerDue {
		_ = x.client.flush() // if the client has gone, the read is canceled
	}
}

// finishUpload lets the rest of a body reach an upstream that has accepted the request early.
func (x *relay) finishUpload(res *http.Response) {
	if x.upload == nil || x.upload.hasStopped() || refusesBody(res) || x.interims.neverAsked() {
		return
	}
	_ = x.client.flush() // if the client has gone, the upload is canceled
	if x.r.ProtoMajor == 1 && (x.w.Header()["Content-Length"] != nil || x.isBodyless(res)) {
		x.upload.wait(0)
		return
	}
	// The client sees the end of this answer only when the handler returns, and may be waiting for that.
	x.upload.wait(lingerTime)
}

// end must be called when the attempt is over.
func (x *relay) end() {
	if x.upload != nil {
		x.upload.end()
	}
}

// A buffer belongs to the goroutine that copies through it, which puts it back when it has done.
type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}
