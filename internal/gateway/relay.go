package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// continueTime is how long an upstream has to say 100 Continue, before the gateway says it.
	continueTime = time.Second
	// headerDelay is how long the headers of an answer of known length wait for the first of
	// its body. Most answers then take one write.
	headerDelay = 10 * time.Millisecond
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
	upload *upload // nil if the request has no body

	// mu lets other goroutines write what comes before the answer's body.
	mu        sync.Mutex
	answered  bool          // no interim answer may follow
	continued bool          // the client has had 100 Continue
	proceed   chan struct{} // not nil if the client awaits 100 Continue; gets a value when it need not
	flushDue  bool          // the headers are written, and wait to be sent
}

// roundTrip sends the request, and returns the headers of the final answer.
func (x *relay) roundTrip(u *upstream, rw *rewriter) (*http.Response, error) {
	out := &http.Request{Method: x.r.Method, URL: upstreamURL(u.url, x.r.URL)}
	rw.rewrite(out, x.r)
	transport := u.usual
	if protocols := upgradesOf(x.r); protocols != nil {
		out.Header["Connection"], out.Header["Upgrade"] = []string{"Upgrade"}, protocols
		transport = u.upgrades
	}
	if x.client.grpc != nil {
		transport = u.grpc
	}

	ctx, trace := x.r.Context(), &httptrace.ClientTrace{Got1xxResponse: x.interim}
	if x.client.body != nil {
		x.attachBody(out, u.patience)
		x.upload.follow(trace)
		ctx = x.upload.ctx
	}
	res, err := transport.RoundTrip(out.WithContext(httptrace.WithClientTrace(ctx, trace)))

	x.mu.Lock()
	x.answered = true
	x.mu.Unlock()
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
	if body.awaitsContinue() {
		x.proceed = make(chan struct{}, 1)
	} else {
		x.continued = x.r.Header["Expect"] != nil // the server said it when a waiter's body was read ahead
	}

	trailer := out.Trailer
	var source io.Reader = x.r.Body
	if x.client.grpc != nil {
		source = io.TeeReader(source, &x.client.grpc.sent)
	}
	x.upload = newUpload(x.r.Context(), patience, func(to io.Writer) error {
		if err := x.awaitContinue(); err != nil {
			return err
		}
		buf := buffers.Get().(*buffer)
		defer buffers.Put(buf)
		if _, err := io.CopyBuffer(to, source, buf[:]); err != nil {
			return err
		}
		for name, values := range body.request.Trailer {
			if isRelayedTrailer(name) {
				trailer[name] = values
			}
		}
		return nil
	})
	out.Body = x.upload
}

// awaitContinue leaves it to the upstream to ask for a body, so that it can refuse one unsent.
func (x *relay) awaitContinue() error {
	if x.proceed == nil {
		return nil
	}
	select {
	case <-x.proceed:
	case <-time.After(continueTime):
		return x.interim(http.StatusContinue, nil)
	case <-x.upload.ctx.Done():
	}
	return x.upload.ctx.Err()
}

func (x *relay) letBodyProceed() {
	select {
	case x.proceed <- struct{}{}:
	default:
	}
}

// interim passes on a 1xx answer. An HTTP/1.0 client would take it for the final one.
func (x *relay) interim(status int, from textproto.MIMEHeader) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	isContinue := status == http.StatusContinue
	if x.answered || !x.r.ProtoAtLeast(1, 1) || isContinue && x.continued {
		return nil
	}
	header := x.w.Header()
	own := maps.Clone(header) // these are for the final answer
	clear(header)
	copyEndToEnd(header, http.Header(from))
	x.w.WriteHeader(status)
	clear(header)
	maps.Copy(header, own)
	if isContinue {
		x.continued = true
		x.letBodyProceed()
	}
	return nil
}

// deliver passes on a final answer. After an error the answer is broken, and must be aborted.
func (x *relay) deliver(res *http.Response) error {
	x.writeHeader(res)
	x.letBodyProceed()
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
		if x.r.ProtoMajor == 1 && !x.isBodyless(res) {
			delete(header, "Content-Length") // HTTP/1 has trailers only after chunks
		}
	}
	if x.r.ProtoMajor == 2 {
		keepAbsent(header, "Content-Length")
	} else if x.client.stillSending() && (res.Close || refusesBody(res)) {
		header["Connection"] = []string{"close"}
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
		if err == io.EOF { //nolint:errorlint // A reader returns it bare.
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
	x.flushDue = true
	timer := time.AfterFunc(headerDelay, x.flushHeader)
	n, err := res.Body.Read(p)
	timer.Stop()
	x.mu.Lock()
	x.flushDue = false
	x.mu.Unlock()
	return n, err
}

func (x *relay) flushHeader() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.flushDue {
		_ = x.client.flush() // if the client has gone, the read is canceled
	}
}

// finishUpload lets the rest of a body reach an upstream that has accepted the request early.
func (x *relay) finishUpload(res *http.Response) {
	neverAsked := x.proceed != nil && !x.continued && x.client.stillSending()
	if x.upload == nil || x.upload.hasStopped() || refusesBody(res) || neverAsked {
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
