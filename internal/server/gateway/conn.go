package gateway

import (
	"container/list"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// lingerTime is how long a peer that has its answer may be silent, and still be taken to be sending.
const lingerTime = time.Second

// A clientConn is a client's connection, beneath any TLS.
type clientConn struct {
	socket
	listener *listener
	used     atomic.Bool // a request has come, or the preface of HTTP/2
	lingers  atomic.Bool // the client may still be sending a body that nobody reads

	// These are guarded by the listener's mu.
	place     *list.Element // among the idle connections; nil while it has a request
	idleSince time.Time
	released  bool
}

// clientConnOf returns what a listener has accepted, for a connection of the server's.
func clientConnOf(conn net.Conn) *clientConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*clientConn)
}

type connKey struct{}

// withConn is the server's ConnContext, which [connOf] relies on.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, clientConnOf(conn))
}

func connOf(r *http.Request) *clientConn { return r.Context().Value(connKey{}).(*clientConn) }

func (c *clientConn) Close() error {
	if !c.lingers.Swap(false) {
		return c.closeNow()
	}
	c.listener.setIdle(c, true)
	go c.linger()
	return nil
}

func (c *clientConn) closeNow() error {
	defer c.listener.release(c)
	return c.Conn.Close()
}

// linger discards what the client still sends, and then closes the connection. Many clients read
// an answer only once they have sent everything, and a close before that resets the connection.
func (c *clientConn) linger() {
	defer c.closeNow() //nolint:errcheck // Nobody is left to tell.
	for end := time.Now().Add(c.patience); time.Now().Before(end); {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime)) // if the connection is closed, the read says so
		n, err := io.CopyN(io.Discard, c.Conn, maxDrain)
		if n == 0 || err != nil && !isTimeout(err) {
			return
		}
	}
}

// resetOnClose sets whether the client sees the close of the connection as an error.
func (c *clientConn) resetOnClose(reset bool) {
	seconds := -1
	if reset {
		seconds = 0
	}
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(seconds) // fails only if the connection is closed already
	}
}
