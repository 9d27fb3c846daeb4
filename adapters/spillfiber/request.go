package spillfiber

import (
	"bytes"
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/gofiber/fiber/v3"

	"github.com/spillway-go/spillway/internal/route"
)

// A request gives the attributes of a fiber request. It copies each out of the buffers that
// fiber reuses, because errors and custom slots may keep them.
type request struct {
	c      fiber.Ctx
	route  string
	copies strings.Builder // only ever appended to, so that many requests share one allocation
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

// Path takes the letter case of the route. Fiber gives /ADMIN to /admin by default, and that
// must not be a way round a rule on the path.
func (r *request) Path() (decoded, raw string) {
	decoded = r.keep(r.c.Request().URI().PathOriginal())
	if strings.Contains(decoded, "%") {
		if u, err := url.ParseRequestURI(decoded); err == nil {
			decoded, raw = u.Path, u.RawPath
		}
	}
	clean := route.Clean(decoded)
	if recased := route.Recase(r.route, clean); recased != clean {
		return recased, cmp.Or(raw, decoded)
	}
	return decoded, raw
}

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

func (r *request) Query(name string) string { return r.keep(r.c.RequestCtx().QueryArgs().Peek(name)) }

func (r *request) Cookie(name string) string { return r.keep(r.c.Request().Header.Cookie(name)) }

// Param reads the path itself, since fiber has no parameters yet in a middleware.
func (r *request) Param(name string) string {
	return route.Param(r.route, r.keep([]byte(r.c.Path())), !r.c.App().Config().UnescapePath, name)
}

func (r *request) Peer() string {
	peer := r.c.RequestCtx().RemoteAddr()
	if tcp, ok := peer.(*net.TCPAddr); ok && tcp.IP != nil {
		return r.keep(tcp.AddrPort().Addr().Unmap().AppendTo(make([]byte, 0, 64)))
	}
	return peer.String()
}
