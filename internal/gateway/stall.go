package gateway

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// The server's ReadTimeout and WriteTimeout bound a whole request, and so would cut off
// streams and large uploads. The types here bound each read or write instead.

// An impatientListener accepts impatientConns.
type impatientListener struct {
	net.Listener
	patience time.Duration
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &impatientConn{conn, l.patience}, nil
}

// An impatientConn fails a write that its peer does not take in time.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c *impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// CloseWrite lets a tunnel end one direction at a time.
func (c *impatientConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// An impatientBody fails a read that the client gives nothing to in time.
type impatientBody struct {
	body     io.Reader
	control  *http.ResponseController
	patience time.Duration
	end      error        // what ended it
	fault    atomic.Int32 // the status for a body that could not be read
}

func withImpatientBody(w http.ResponseWriter, r *http.Request, patience time.Duration) *http.Request {
	body := &impatientBody{body: r.Body, control: http.NewResponseController(w), patience: patience}
	// The server itself reads the body of a request that is refused.
	body.extend()
	copied := *r // it also looks at the body of its own request
	copied.Body = body
	return &copied
}

func (b *impatientBody) extend() {
	_ = b.control.SetReadDeadline(time.Now().Add(b.patience)) // if the connection is closed, the read says so
}

func (b *impatientBody) Read(p []byte) (int, error) {
	// The transport reads once more after the end, perhaps when the answer has begun and the
	// server has closed the body. An error then would make it cut that answer off.
	if b.end != nil {
		return 0, b.end
	}
	b.extend()
	n, err := b.body.Read(p)
	b.end = err
	switch {
	case err == nil || err == io.EOF:
	case isTimeout(err):
		b.fault.Store(http.StatusRequestTimeout)
	default:
		b.fault.Store(http.StatusBadRequest)
	}
	return n, err
}

// Close leaves the body to the server, so that it can go to a second upstream.
func (b *impatientBody) Close() error { return nil }
