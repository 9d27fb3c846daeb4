package gateway

import (
	"bufio"
	"errors"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// A relay is the writer that a ReverseProxy copies an answer to. It lies over the middleware's.
type relay struct {
	http.ResponseWriter
	own      http.Header // what the middleware has set
	call     entry.Entry // at the breaker of the upstream being tried
	err      error       // of the last attempt
	answered bool
	events   bool // the answer is a stream of server-sent events
}

var relays = sync.Pool{New: func() any { return new(relay) }}

func newRelay(w http.ResponseWriter) *relay {
	x := relays.Get().(*relay)
	x.ResponseWriter = w
	if header := w.Header(); len(header) > 0 {
		x.own = maps.Clone(header)
	}
	return x
}

func (x *relay) release() {
	*x = relay{}
	relays.Put(x)
}

var errServerStatus = errors.New("the upstream answered with a server error")

func (x *relay) WriteHeader(status int) {
	if status >= http.StatusOK {
		header := x.Header()
		maps.Copy(header, x.own) // the proxy adds the upstream's to them, or wipes them after a 1xx
		if kind := header["Content-Type"]; len(kind) == 0 {
			header["Content-Type"] = nil // or the server would guess one
		} else {
			x.events = strings.HasPrefix(kind[0], "text/event-stream")
		}
		if adapter.ServerFailed(status) {
			x.call.Fail(errServerStatus)
		}
		x.begin()
	}
	x.ResponseWriter.WriteHeader(status)
}

// begin tells the upstream's breaker the outcome now, since a probe may be a long stream.
func (x *relay) begin() {
	x.answered = true
	x.call.Exit()
}

// FlushError goes round the middleware, which takes a flush for the sign of a stream and
// stops timing the call. The proxy flushes every answer of unknown length, stream or not.
func (x *relay) FlushError() error {
	w := x.ResponseWriter
	if !x.events {
		for inner := unwrap(w); inner != nil; inner = unwrap(w) {
			w = inner
		}
	}
	return http.NewResponseController(w).Flush()
}

func (x *relay) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x.begin()
	return http.NewResponseController(x.ResponseWriter).Hijack()
}

func (x *relay) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// unwrap returns the writer beneath w, or nil if w is the server's own.
func unwrap(w http.ResponseWriter) http.ResponseWriter {
	if wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter }); ok {
		return wrapper.Unwrap()
	}
	return nil
}
