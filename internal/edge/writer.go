package edge

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// An Observer is the [Call] that a response writer reports to.
type Observer interface {
	Untimed()
	Excuse()
}

// A Writer notes the status of an answer, and whether it is a stream.
type Writer struct {
	http.ResponseWriter
	Observer
	status int // 0 until the final one is sent
}

// Status returns the status that the client gets if nothing more is written.
func (w *Writer) Status() int { return max(w.status, http.StatusOK) }

// WriteHeader implements [http.ResponseWriter].
func (w *Writer) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

// Write implements [http.ResponseWriter].
func (w *Writer) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

// WriteString keeps the server's way of writing a string without a copy.
func (w *Writer) WriteString(s string) (int, error) {
	w.begin()
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps the server's way of sending a file without a copy.
func (w *Writer) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begin()
	}
	return n, err
}

// Flush implements [http.Flusher].
func (w *Writer) Flush() { _ = w.FlushError() } // as http.Flusher has it

// FlushError is the Flush that [http.ResponseController] prefers.
func (w *Writer) FlushError() error {
	w.begin()
	w.Untimed()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack implements [http.Hijacker].
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.Untimed()
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// Unwrap lets [http.ResponseController] reach the server's writer.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// begin notes that the body has begun, after which no other status can be sent.
func (w *Writer) begin() {
	if w.status == 0 {
		w.status = http.StatusOK
	}
}

// ExcuseOuterCalls keeps the answer to a block from counting as a failure of the calls that
// are being answered through w.
func ExcuseOuterCalls(w http.ResponseWriter) {
	for {
		if ours, ok := w.(Observer); ok {
			ours.Excuse()
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return
		}
		w = wrapper.Unwrap()
	}
}

// WriteAnswer writes the [Answer] to an error of Entry.
func WriteAnswer(w http.ResponseWriter, err error, quotaHeaders bool) {
	ExcuseOuterCalls(w)
	header := w.Header()
	status, body := Answer(err, quotaHeaders, func(name, value string) { header[name] = []string{value} })
	delete(header, "Content-Length")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has gone, which is no concern of ours
}
