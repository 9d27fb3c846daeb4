package spillfiber

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/gofiber/fiber/v3"

	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A request gives the attributes of a fiber request. It copies each out of the buffers that
// fiber reuses, because errors and custom slots may keep them.
type request struct {
	c        fiber.Ctx
	route    string          // the router's
	resource string          // the same, unless a rule names a part of that route
	copies   strings.Builder // only ever appended to, so that many requests share one allocation
}

func (r *request) keep(b []byte) string {
	const chunk = 1024
	if r.copies.Cap()-r.copies.Len() < len(b) {
		r.copies.Reset()
		r.copies.Grow(max(chunk, len(b)))
	}
	r.copies.Write(b)
	return r.copies.String()[r.copies.Len()-len(b):]
}

func (r *request) Method() string { return route.Method(r.c.Method()) }

func (r *request) Host() string { return r.keep(r.c.Request().Host()) }

func (r *request) Path() string { return r.keep(r.c.Request().URI().PathOriginal()) }

func (r *request) Query() string { return r.keep(r.c.Request().URI().QueryString()) }

func (r *request) Route() (resource string, routed bool) { return r.resource, r.resource == r.route }

func (r *request) Origin() (earlier, whole string) { return r.route, "" }

// Header does not use Peek, which is exact if the app has turned off header normalizing.
func (r *request) Header(name string) string {
	for key, value := range r.c.Request().Header.All() {
		if bytes.EqualFold(key, []byte(name)) {
			return r.keep(value)
		}
	}
	return ""
}

func (r *request) ForwardedFor() (lines []string) {
	for key, value := range r.c.Request().Header.All() {
		if bytes.EqualFold(key, []byte(fiber.HeaderXForwardedFor)) {
			lines = append(lines, r.keep(value))
		}
	}
	return lines
}

func (r *request) Cookie(name string) string { return r.keep(r.c.Request().Header.Cookie(name)) }

// Param reads the path itself, since fiber has no parameters yet in a middleware.
func (r *request) Param(name string) string {
	path := r.keep([]byte(r.c.Path()))
	if r.c.App().Config().UnescapePath { // it must not be decoded twice
		path = strings.ReplaceAll(path, "%", "%25")
	}
	return route.Param(r.route, path, name)
}

func (r *request) Peer() string {
	switch peer := r.c.RequestCtx().RemoteAddr().(type) {
	case *net.UnixAddr:
		return "@"
	case *net.TCPAddr:
		if peer.IP == nil {
			return peer.String()
		}
		return r.keep(peer.AddrPort().Addr().Unmap().AppendTo(make([]byte, 0, 64)))
	default:
		return peer.String()
	}
}

// watchEvery is how often a waiting request looks whether its client is still there.
const watchEvery = 20 * time.Millisecond

// Watch ends a context once the client has closed its connection, which the server would not
// notice before it next reads from it.
func (r *request) Watch(ctx context.Context) (watched context.Context, stop func()) {
	conn := r.c.RequestCtx().Conn()
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return ctx, func() {}
	}
	watched, stop = context.WithCancel(ctx)
	go func() {
		ticks := time.Tick(watchEvery)
		for !hasHungUp(socket) {
			select {
			case <-watched.Done():
				return
			case <-ticks:
			}
		}
		stop()
	}()
	return watched, stop
}
