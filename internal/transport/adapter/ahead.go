package adapter

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
)

const (
	// ownShare is how much of its body any waiting request may read ahead.
	ownShare = 64 << 10
	// mostBorrowed is how much more all requests of the process may read together. Past that, a
	// request stops reading ahead.
	mostBorrowed = 64 << 20
	chunkSize    = 8 << 10
)

// borrowed is how many bytes all requests hold beyond their own shares.
var borrowed atomic.Int64

// A readAhead reads a body into memory while its request waits. An unread body would do harm:
//
//   - An HTTP/1 server notices that a client has left only once it has read the body to its end.
//   - The requests of an HTTP/2 connection share one window for their bodies. Those that wait would
//     fill the window, and the request that has been admitted could not get its own body.
type readAhead struct {
	done chan struct{} // closed once it reads no more

	mu      sync.Mutex
	buffer  bytes.Buffer
	err     error // that ended the reading
	loan    int64 // this body's part of borrowed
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

// take returns what has been read so far, without waiting for more.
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

// release gives back the borrowed memory, and reports whether a read is still under way.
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
