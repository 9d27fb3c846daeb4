package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// writeProblem gives an answer of the gateway's own, in the form of the middleware's.
func writeProblem(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprintf(w, "{\"title\":%q,\"status\":%d}\n", http.StatusText(status), status)
}

// writeUnanswered answers a request that no upstream has.
func writeUnanswered(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if isTimeout(err) {
		status = http.StatusGatewayTimeout
	}
	for inner := w; inner != nil; inner = unwrap(inner) {
		if f, ok := inner.(*fallbackWriter); ok {
			f.inUse = true
			f.fallback.write(w, status)
			return
		}
	}
	writeProblem(w, status)
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func (f *Fallback) write(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", cmp.Or(f.ContentType, "text/plain; charset=utf-8"))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, f.Body) // the client has gone, which is no concern of ours
}

// forBlocked returns the middleware's answer to a block. A denial of access stays one.
func (f *Fallback) forBlocked(quotaHeaders bool) func(http.ResponseWriter, *http.Request, *entry.BlockError) {
	return func(w http.ResponseWriter, _ *http.Request, block *entry.BlockError) {
		if block.Reason == entry.ReasonAccess {
			spillhttp.WriteBlocked(w, block)
			return
		}
		status, _ := adapter.Answer(block, quotaHeaders, w.Header().Set)
		f.write(w, cmp.Or(f.Status, status))
	}
}

// beneath puts a fallbackWriter beneath the writers of next.
func (f *Fallback) beneath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(&fallbackWriter{ResponseWriter: w, fallback: f}, r)
	})
}

// A fallbackWriter puts in a fallback's status after the middleware has seen the true one.
// So a dead upstream is a failure to the rules even if its clients get 200.
type fallbackWriter struct {
	http.ResponseWriter
	fallback *Fallback
	inUse    bool
}

func (w *fallbackWriter) WriteHeader(status int) {
	if w.inUse {
		status = cmp.Or(w.fallback.Status, status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *fallbackWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
