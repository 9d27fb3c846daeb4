package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

var errUpstreamClosed = errors.New("the upstream closed the connection")

// An upstreamConn is an HTTP/1 connection to an upstream, above any TLS.
//
// A transport closes a connection as soon as either the answer is complete or a write has failed.
// If the upstream answers early, the first cuts the upload short and the second loses the answer.
// An upstreamConn lets each direction run to its own end.
type upstreamConn struct {
	net.Conn
	upload    atomic.Pointer[upload] // of the request that has the connection, if it has a body
	hungUp    atomic.Bool            // a read has failed
	atHeadEnd atomic.Bool            // the last read may have ended with an answer's headers
	closeOnce sync.Once
	released  chan struct{} // closed when the transport has called Close
}

func newUpstreamConn(conn net.Conn) *upstreamConn {
	return &upstreamConn{Conn: conn, released: make(chan struct{})}
}

func (c *upstreamConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.hungUp.Store(true)
	}
	c.atHeadEnd.Store(mayEndHead(p[:n]))
	return n, err
}

// mayEndHead reports whether a piece of an answer could end with the empty line after the headers.
func mayEndHead(piece []byte) bool {
	return len(piece) < len("\n\r\n") || bytes.HasSuffix(piece, []byte("\n\r\n")) || bytes.HasSuffix(piece, []byte("\n\n"))
}

// Write holds back an error until the transport has read all that the upstream sent before it hung up.
func (c *upstreamConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	u := c.upload.Load()
	if u == nil {
		return n, err
	}
	if err != nil && !isTimeout(err) {
		select {
		case <-c.released:
		case <-u.ctx.Done():
		}
	}
	if u.lastWrite.Swap(false) {
		u.stop(err)
	}
	return n, err
}

// CloseWrite lets a tunnel end one direction at a time.
func (c *upstreamConn) CloseWrite() error { return closeWrite(c.Conn) }

// Close leaves the connection open for as long as an upload goes on and the upstream listens.
func (c *upstreamConn) Close() error {
	c.closeOnce.Do(func() { close(c.released) })
	u := c.upload.Load()
	if u == nil || u.hasStopped() {
		return c.Conn.Close()
	}
	if c.hungUp.Load() {
		u.breakOff(errUpstreamClosed)
		return c.Conn.Close()
	}
	go func() {
		_, _ = io.Copy(io.Discard, c.Conn) // until either side closes
		u.breakOff(errUpstreamClosed)
	}()
	context.AfterFunc(u.ctx, func() { _ = c.Conn.Close() }) // nobody is left to tell
	return nil
}

// A checkedConn finds out whether a server speaks the version of HTTP that it is assumed to.
// With no TLS, nothing says so beforehand.
type checkedConn struct {
	net.Conn
	assumed int          // the major version
	wrong   *atomic.Bool // where the finding goes
	once    sync.Once
	heard   chan struct{} // closed when the first read has returned
}

func newCheckedConn(conn net.Conn, assumed int, wrong *atomic.Bool) *checkedConn {
	return &checkedConn{Conn: conn, assumed: assumed, wrong: wrong, heard: make(chan struct{})}
}

func (c *checkedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.once.Do(func() {
		defer close(c.heard)
		if n > 0 {
			isHTTP2 := p[0] == 0 // HTTP/2 begins with the length of a short frame, and HTTP/1 with text
			c.wrong.Store(isHTTP2 != (c.assumed == 2))
		}
	})
	return n, err
}

// Write holds back an error for the first read. A server of the other version hangs up at once,
// and the request must not fail before the reason is known.
func (c *checkedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && !isTimeout(err) {
		select {
		case <-c.heard:
		case <-time.After(lingerTime):
		}
	}
	return n, err
}

// CloseWrite lets a tunnel end one direction at a time.
func (c *checkedConn) CloseWrite() error { return closeWrite(c.Conn) }
