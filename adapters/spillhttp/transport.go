package spillhttp

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

var errFailed = errors.New("spillhttp: the request failed")

// Transport returns a transport that guards the requests sent through next, or through
// [http.DefaultTransport] if that is nil.
//
// A request's resource is its host, with the port unless that is the scheme's own. A blocked
// one is not sent, and its error matches [entry.ErrBlocked]. A call's latency ends with the
// answer's headers, but it is in flight until the body is closed or read to its end.
func Transport(guard *spillway.Guard, next http.RoundTripper, opts ...Option) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return &transport{newSettings(adapter.ClientFailed, opts), guard, next}
}

type transport struct {
	*settings
	guard *spillway.Guard
	next  http.RoundTripper
}

// A trip is one request, and then the body of its answer.
type trip struct {
	call    adapter.Call[*http.Request]
	request adapter.HTTPRequest
	body    io.ReadCloser
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.Skips(r) {
		return t.next.RoundTrip(r)
	}
	resource := t.Name(r)
	if resource == "" {
		resource = hostOf(r)
	}
	x := &trip{request: adapter.HTTPRequest{Request: r, Routed: true}}
	if err := x.call.Enter(r.Context(), t.guard, &t.Settings, resource, r, &x.request, false); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a transport must, and the block is the news
		}
		return nil, err
	}

	cause := errFailed // stays so if next panics
	defer func() {
		x.call.Fail(cause)
		if x.body == nil {
			x.call.Exit()
		}
	}()
	response, cause := t.next.RoundTrip(r)
	if cause != nil {
		err := cause
		cause = x.blame(err)
		return nil, err
	}
	if t.failed(r, response.StatusCode) {
		cause = errFailed
	}
	x.follow(response)
	return response, nil
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach the next transport.
func (t *transport) CloseIdleConnections() { (&http.Client{Transport: t.next}).CloseIdleConnections() }

func hostOf(r *http.Request) string {
	port := ":443"
	if r.URL.Scheme == "http" {
		port = ":80"
	}
	return strings.TrimSuffix(strings.ToLower(r.URL.Host), port)
}

// follow makes the call last as long as the body of its answer, if it has one.
func (x *trip) follow(response *http.Response) {
	if response.Body == nil || response.Body == http.NoBody {
		return
	}
	chain.Handle(x.call.Entry).StopClock()
	x.body, response.Body = response.Body, x
	if tunnel, ok := x.body.(io.Writer); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{x, tunnel}
	}
}

// blame returns the context's error in place of what a transport makes of it, such as the
// cause that it was canceled with.
func (x *trip) blame(err error) error {
	if ended := x.request.Context().Err(); ended != nil && !errors.Is(err, entry.ErrBlocked) {
		return ended
	}
	return err
}

func (x *trip) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	if err != nil {
		if err != io.EOF {
			x.call.Fail(x.blame(err))
		}
		x.call.Exit()
	}
	return n, err
}

func (x *trip) Close() error {
	x.call.Exit()
	return x.body.Close()
}
