package spillgrpc_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestAttributes(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		both := `host: 127.0.0.1, header.Host: "127.0.0.1:*", method: POST, header.X-Team: blue, path: ` + method
		server := rig.NewGuard(t, `access: [{resource: "*", allow: {`+both+`, ip: 127.0.0.1, direction: inbound}}]`)
		client := rig.NewGuard(t, `access: [{resource: "*", allow: {`+both+`}}, {resource: "*", deny: {direction: inbound}}]`)
		for _, s := range []setup{setup{}.guardServer(server), setup{}.guardClient(client)} {
			r := s.start(t)
			r.expect(codes.OK, method, "x-TEAM", "blue")
			r.expect(codes.PermissionDenied, method, "x-team", "red", "x-team", "blue")
			r.expect(codes.PermissionDenied, method)
		}
	})
}

func TestForwardedAddressNeedsATrustedProxy(t *testing.T) {
	const perAddress, forwarded = `flow: [{resource: "*", per: ip, rate: 1/h}]`, "x-forwarded-for"
	r := setup{}.guardServer(rig.NewGuard(t, perAddress)).start(t)
	r.expect(codes.OK, unary, forwarded, "192.0.2.1")
	r.expect(codes.ResourceExhausted, unary, forwarded, "192.0.2.2")

	r = setup{}.guardServer(rig.NewGuard(t, perAddress), spillgrpc.WithTrustedProxies(netip.MustParsePrefix("127.0.0.1/32"))).start(t)
	r.expect(codes.OK, unary, forwarded, "192.0.2.1, 198.51.100.7")
	r.expect(codes.ResourceExhausted, unary, forwarded, "192.0.2.2, 198.51.100.7:4711")
	r.expect(codes.ResourceExhausted, unary, forwarded, "192.0.2.3", forwarded, "198.51.100.7")
	r.expect(codes.OK, unary, forwarded, "198.51.100.8")
	r.expect(codes.OK, unary, forwarded, "unknown")
	r.expect(codes.ResourceExhausted, unary)
}

func TestAUnixPeerCannotChooseItsKey(t *testing.T) {
	dir := t.TempDir()
	socket := &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "s")}
	r := setup{socket: socket.Name}.guardServer(rig.NewGuard(t, `flow: [{resource: "*", per: ip, rate: 1/h}]`)).start(t)
	r.expect(codes.OK, unary)

	r.conn = r.dial(grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
		return net.DialUnix("unix", &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "c")}, socket)
	}))
	r.expect(codes.ResourceExhausted, unary)
}

func TestAUnixPeerIsLoopback(t *testing.T) {
	g := rig.NewGuard(t, `access: [{resource: "*", allow: {ip: [127.0.0.1, 192.0.2.1]}}]`)
	trust := spillgrpc.WithTrustedProxies(netip.MustParsePrefix("127.0.0.1/32"))
	r := setup{socket: filepath.Join(t.TempDir(), "s")}.guardServer(g, trust).start(t)
	r.expect(codes.OK, unary)
	r.expect(codes.OK, unary, "x-forwarded-for", "192.0.2.1")
	r.expect(codes.PermissionDenied, unary, "x-forwarded-for", "192.0.2.2")
}

func TestUnknownMethodsShareAResource(t *testing.T) {
	g := rig.NewGuard(t, `flow: [{resource: unmatched, rate: 2/h}]`)
	r := setup{server: []grpc.ServerOption{unknownService}}.guardServer(g).start(t)
	r.expect(codes.NotFound, "/no.Such/Method")
	r.expect(codes.NotFound, "/test.Echo/Other")
	r.expect(codes.ResourceExhausted, "/test.Echo/Another")
	r.expect(codes.OK, streaming)
	settles(t, g, "unmatched", counts{passed: 2, blocked: 1})
}

func TestOptionsNameKeyAndSkip(t *testing.T) {
	asked := func(r spillgrpc.Request) codes.Code {
		m, _ := r.Message.(*message)
		return codes.Code(m.GetValue())
	}
	eachSide(t, func(t *testing.T, guard side) {
		g := rig.NewGuard(t, `flow: [{resource: named, per: code, rate: 1/h}]`)
		r := guard(setup{}, g,
			spillgrpc.WithResource(func(_ context.Context, r spillgrpc.Request) string {
				return map[string]string{unary: "named"}[r.FullMethod]
			}),
			spillgrpc.WithAttr("code", func(_ context.Context, r spillgrpc.Request) string { return fmt.Sprint(asked(r)) }),
			spillgrpc.WithAttr("unused", func(context.Context, spillgrpc.Request) string { t.Error("no rule needs this"); return "" }),
			spillgrpc.WithSkip(func(_ context.Context, r spillgrpc.Request) bool { return asked(r) == codes.Internal }),
		).start(t)
		r.expect(codes.OK, unary)
		r.expect(codes.ResourceExhausted, unary)
		for _, code := range []codes.Code{codes.NotFound, codes.Internal, codes.Internal} {
			check.Equal(t, "code", status.Code(r.call(t.Context(), unary, code)), code)
		}
		r.expect(codes.OK, streaming)
		settles(t, g, "named", counts{passed: 2, blocked: 1})
		settles(t, g, streaming, counts{passed: 1})
	})
}
