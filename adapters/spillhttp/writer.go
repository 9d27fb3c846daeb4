package spillhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/spillway-go/spillway/entry"
)

// A writer notes the status of an answer, and whether it is a stream.
type writer struct {
	http.ResponseWriter
	entry   entry.Entry
	status  int  // 0 until the final one is sent
	blocked bool // the answer is to a block further in
}

func (w *writer) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

// WriteString and ReadFrom keep the server's ways of writing without a copy.

func (w *writer) WriteString(s string) (int, error) {
	w.begin()
	return io.WriteString(w.ResponseWriter, s)
}

func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begin()
	}
	return n, err
}

func (w *writer) Flush() { _ = w.FlushError() } // as http.Flusher has it

func (w *writer) FlushError() error {
	w.begin()
	w.entry.Untimed()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.entry.Untimed()
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// begin notes that the body has begun, after which no other status can be sent.
func (w *writer) begin() {
	if w.status == 0 {
		w.status = http.StatusOK
	}
}

// ignoreOuterCalls keeps the answer to a block from counting as a failure of the calls that
// are being answered through w.
func ignoreOuterCalls(w http.ResponseWriter) {
	for {
		if ours, ok := w.(*writer); ok {
			ours.entry.Fail(entry.ErrBlocked)
			ours.blocked = true
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return
		}
		w = wrapper.Unwrap()
	}
}
