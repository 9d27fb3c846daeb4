package adapter

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// A body is a request's body as its handler gets it: first what was read ahead, then the rest.
//
// The handler gets it in a copy of the request, because the server looks at the type of its own
// request's body to tell whether the connection can be used again.
type body struct {
	source io.ReadCloser
	outer  *http.Request // the server's
	inner  http.Request  // the handler's
	clock  ClientClock
	ahead  *readAhead  // nil unless the request has waited
	broken atomic.Bool // the client has not sent it as it should
}

func newBody(r *http.Request) *body {
	b := &body{source: r.Body, outer: r, inner: *r}
	b.inner.Body = b
	return b
}

// handBack shows those further out what they would have seen had the handler got their own
// request: metrics go by its pattern, and the server removes the files of its form.
func (b *body) handBack() {
	outer, inner := b.outer, &b.inner
	if inner.Pattern != outer.Pattern {
		outer.Pattern = inner.Pattern
	}
	if inner.Form != nil || inner.MultipartForm != nil {
		outer.Form, outer.PostForm, outer.MultipartForm = inner.Form, inner.PostForm, inner.MultipartForm
	}
}

func (b *body) Read(p []byte) (n int, err error) {
	b.clock.start()
	defer b.clock.Stop()
	if b.ahead != nil {
		n, err = b.ahead.read(p)
	}
	if n == 0 && err == nil {
		n, err = b.source.Read(p)
	}

	switch {
	case errors.Is(err, io.EOF):
		if b.inner.Trailer == nil && b.outer.Trailer != nil { // trailers that were not announced
			b.inner.Trailer = b.outer.Trailer
		}
	case err != nil && !errors.Is(err, http.ErrBodyReadAfterClose):
		b.broken.Store(true)
	}
	return n, err
}

// Close counts as a wait, since the server reads what is left.
func (b *body) Close() error {
	b.clock.start()
	defer b.clock.Stop()
	return b.source.Close()
}

// release gives back the memory that reading ahead has borrowed, and reports whether a read is
// still under way.
func (b *body) release() (reading bool) { return b.ahead != nil && b.ahead.release() }

const (
	// ownShare is how much of its body any waiting request may read ahead.
	ownShare = 64 << 10
	// mostBorrowed is how much more all requests of the process may read together. A request
	// that cannot read on learns of its client's leaving only once it is admitted.
	mostBorrowed = 64 << 20
	chunkSize    = 8 << 10
)

var borrowed atomic.Int64

// A readAhead reads a body into memory while its request waits.
type readAhead struct {
	done chan struct{} // closed once it reads no more

	mu      sync.Mutex
	buffer  bytes.Buffer
	err     error
	loan    int64
	stopped bool
}

func startReadingAhead(source io.Reader) *readAhead {
	a := &readAhead{done: make(chan struct{})}
	go func() {
		defer close(a.done)
		chunk := make([]byte, chunkSize)
		for {
			n, err := source.Read(chunk)
			if !a.keep(chunk[:n], err) {
				return
			}
		}
	}()
	return a
}

// keep stores the result of a read, and reports whether to read on.
func (a *readAhead) keep(data []byte, err error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.buffer.Write(data)
	a.err = err
	if err != nil || a.stopped {
		return false
	}
	more := max(int64(a.buffer.Cap()-ownShare), 0) - a.loan
	a.loan += more
	return more == 0 || borrowed.Add(more) <= mostBorrowed
}

// stop makes the read that is under way the last.
func (a *readAhead) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
}

// read returns what was read ahead, and then the error that ended it. If there is neither, the
// source is free to be read.
func (a *readAhead) read(p []byte) (int, error) {
	if n, err := a.take(p); n > 0 || err != nil {
		return n, err // the read under way may be for data that the client sends only after an answer
	}
	<-a.done
	return a.take(p)
}

func (a *readAhead) take(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.buffer.Len() > 0 {
		return a.buffer.Read(p)
	}
	a.buffer = bytes.Buffer{}
	a.repay()
	return 0, a.err
}

func (a *readAhead) release() (reading bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.repay()
	select {
	case <-a.done:
		return false
	default:
		return a.err == nil
	}
}

func (a *readAhead) repay() {
	borrowed.Add(-a.loan)
	a.loan = 0
}
