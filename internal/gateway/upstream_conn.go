package gateway

import (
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
	return n, err
}

// Write holds back an error until the transport has read all that the upstream sent before it hung up.
func (c *upstreamConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if u := c.upload.Load(); u != nil && err != nil && !isTimeout(err) {
		select {
		case <-c.released:
		case <-u.ctx.Done():
		}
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
	context.AfterFunc(u.ctx, func() {
		if u.isWhole() {
			time.Sleep(lingerTime) // the transport reports a request as written just before its last flush
		}
		_ = c.Conn.Close() // nobody is left to tell
	})
	return nil
}
