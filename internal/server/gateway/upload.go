package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var errUpstreamStalled = fmt.Errorf("the upstream reads no more of the request: %w", os.ErrDeadlineExceeded)

// An upload is a request's body on its way to one upstream.
type upload struct {
	ctx    context.Context // ends with the attempt
	cancel context.CancelCauseFunc

	body    replayBuffer
	chunked bool
	ready   func(context.Context) error // returns when the body may be read
	atEnd   func()                      // is called when the transport has read all of it

	started  atomic.Bool  // the transport has begun to read
	reads    atomic.Int64 // shows whether the upload moves
	patience time.Duration
	stall    *time.Timer // runs from one read to the next, while the upstream is to take what was read

	pass      atomic.Pointer[pass]         // the latest
	conn      atomic.Pointer[upstreamConn] // nil for HTTP/2
	lastWrite atomic.Bool                  // the next write to conn ends the upload
}

// begin returns the body for a request, which must be sent with u.ctx and with trace.
func (u *upload) begin(ctx context.Context, trace *httptrace.ClientTrace) io.ReadCloser {
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.stall = time.AfterFunc(u.patience, func() { u.cancel(errUpstreamStalled) })
	u.stall.Stop()
	first := u.newPass()
	context.AfterFunc(u.ctx, func() { u.breakOff(context.Cause(u.ctx)) })

	trace.WroteRequest = func(info httptrace.WroteRequestInfo) {
		if info.Err == nil && u.chunked && u.conn.Load() != nil {
			u.lastWrite.Store(true) // the last chunk is still in the transport's buffer
			return
		}
		u.stop(info.Err)
	}
	return first
}

// use notes that the transport sends the upload in HTTP/1, on conn.
func (u *upload) use(conn *upstreamConn) {
	u.conn.Store(conn)
	conn.upload.Store(u)
	u.body.keepNoMore() // an HTTP/1 server never says that a request was not processed
}

// stop notes that the transport has sent all that it will, which is everything if err is nil.
func (u *upload) stop(err error) {
	u.stall.Stop()
	p := u.pass.Load()
	p.stopOnce.Do(func() {
		p.whole.Store(err == nil)
		close(p.stopped)
	})
}

// again is the request's GetBody. A transport calls it if an upstream has not processed the
// request, as when an HTTP/2 server retires its connection.
func (u *upload) again() (io.ReadCloser, error) {
	if !u.body.canReplay() {
		return nil, errNotKept
	}
	return u.newPass(), nil
}

// breakOff makes the transport's reads fail.
func (u *upload) breakOff(err error) { u.pass.Load().finish(err) }

// isWhole reports whether the transport has sent all of the body.
func (u *upload) isWhole() bool { return u.pass.Load().whole.Load() }

func (u *upload) hasStopped() bool {
	select {
	case <-u.pass.Load().stopped:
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
		case <-u.pass.Load().stopped:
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

// A pass is one sending of an upload, from its first byte.
//
// The transport reads it from a pipe. A transport does not give up a request while it is reading
// the body, and a read from a pipe, unlike one from a silent client, can be broken off.
type pass struct {
	upload *upload
	reader *io.PipeReader
	writer *io.PipeWriter

	startOnce, stopOnce sync.Once
	stopped             chan struct{} // closed when the transport has sent all that it will
	whole               atomic.Bool   // which was everything
}

func (u *upload) newPass() *pass {
	p := &pass{upload: u, stopped: make(chan struct{})}
	p.reader, p.writer = io.Pipe()
	u.pass.Store(p)
	if u.ctx.Err() != nil {
		p.finish(context.Cause(u.ctx)) // the pass before this one was broken off
	}
	return p
}

func (p *pass) Read(buf []byte) (int, error) {
	u := p.upload
	u.stall.Stop()
	p.startOnce.Do(func() {
		u.started.Store(true)
		go func() { p.finish(p.fill()) }()
	})
	n, err := p.reader.Read(buf)
	if err == io.EOF { //nolint:errorlint // The pipe returns it bare, and may wrap it in a true error.
		u.atEnd()
	}
	u.reads.Add(1)
	u.stall.Reset(u.patience)
	return n, err
}

func (p *pass) Close() error { return p.reader.Close() }

func (p *pass) fill() error {
	if err := p.upload.ready(p.upload.ctx); err != nil {
		return err
	}
	return p.upload.body.copyTo(p.writer)
}

// finish makes the transport's reads return err, or io.EOF if that is nil.
func (p *pass) finish(err error) { _ = p.writer.CloseWithError(err) } // it never fails
