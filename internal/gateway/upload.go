package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var (
	errUpstreamStalled = fmt.Errorf("the upstream reads no more of the request: %w", os.ErrDeadlineExceeded)
	errUpstreamClosed  = errors.New("the upstream closed the connection")
)

// An upload is a request's body on its way to one upstream.
//
// The transport reads it from a pipe. A transport does not give up a request while it is reading
// the body, and a read from a pipe, unlike one from a silent client, can be broken off.
type upload struct {
	ctx    context.Context // ends with the attempt
	cancel context.CancelCauseFunc

	fill     func(io.Writer) error // writes the body; it is called at the first read
	started  atomic.Bool
	reader   *io.PipeReader
	writer   *io.PipeWriter
	reads    atomic.Int64 // shows whether the upload moves
	patience time.Duration
	stall    *time.Timer // runs from one read to the next, while the upstream is to take what was read

	conn     atomic.Pointer[upstreamConn] // nil for HTTP/2
	stopOnce sync.Once
	stopped  chan struct{} // closed when the transport has sent all that it will
	whole    atomic.Bool   // which was everything
}

func newUpload(ctx context.Context, patience time.Duration, fill func(io.Writer) error) *upload {
	u := &upload{fill: fill, patience: patience, stopped: make(chan struct{})}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.reader, u.writer = io.Pipe()
	u.stall = time.AfterFunc(patience, func() { u.cancel(errUpstreamStalled) })
	u.stall.Stop()
	context.AfterFunc(u.ctx, func() { u.breakOff(context.Cause(u.ctx)) })
	return u
}

// follow lets the upload learn from a transport what becomes of it.
func (u *upload) follow(trace *httptrace.ClientTrace) {
	trace.GotConn = func(info httptrace.GotConnInfo) {
		if conn, ok := info.Conn.(*upstreamConn); ok {
			u.conn.Store(conn)
			conn.upload.Store(u)
		}
	}
	trace.WroteRequest = func(info httptrace.WroteRequestInfo) {
		u.stall.Stop()
		u.whole.Store(info.Err == nil)
		u.stopOnce.Do(func() { close(u.stopped) })
	}
}

func (u *upload) Read(p []byte) (int, error) {
	u.stall.Stop()
	if !u.started.Swap(true) {
		go func() { u.breakOff(u.fill(u.writer)) }()
	}
	n, err := u.reader.Read(p)
	u.reads.Add(1)
	u.stall.Reset(u.patience)
	return n, err
}

func (u *upload) Close() error { return u.reader.Close() }

// breakOff makes the transport's reads return err, or io.EOF if that is nil.
func (u *upload) breakOff(err error) { _ = u.writer.CloseWithError(err) } // it never fails

func (u *upload) hasStopped() bool {
	select {
	case <-u.stopped:
		return true
	default:
		return u.ctx.Err() != nil
	}
}

// wait returns when the upload has stopped, or has not moved for so long. With 0 there is no such bound.
func (u *upload) wait(pause time.Duration) {
	ticks := time.Tick(pause)
	for {
		before := u.reads.Load()
		select {
		case <-u.stopped:
			return
		case <-u.ctx.Done():
			return
		case <-ticks:
			if u.reads.Load() == before {
				return
			}
		}
	}
}

// end gives up what is left of the upload, and of the answer to it.
func (u *upload) end() {
	u.cancel(nil)
	u.stall.Stop()
	if conn := u.conn.Load(); conn != nil {
		conn.upload.CompareAndSwap(u, nil) // another request may have the connection by now
	}
}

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
		if u.whole.Load() {
			time.Sleep(lingerTime) // the transport reports a request as written just before its last flush
		}
		_ = c.Conn.Close() // nobody is left to tell
	})
	return nil
}
