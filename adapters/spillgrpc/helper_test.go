package spillgrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

const (
	unary     = "/test.Echo/Unary"
	streaming = "/test.Echo/Stream"
	pushback  = "grpc-retry-pushback-ms"
)

// Each message is the code that the service is to end the call with.
type message = wrapperspb.UInt32Value

func endWith(code codes.Code) *message { return wrapperspb.UInt32(uint32(code)) }

// unknownService ends the calls to all other methods with NotFound.
var unknownService = grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.NotFound, "") })

// A site is a server on a loopback socket, and a client of it.
type site struct {
	t      *testing.T
	target string
	conn   *grpc.ClientConn
	served atomic.Int64
}

// A setup says how to make a site.
type setup struct {
	server   []grpc.ServerOption
	client   []grpc.DialOption
	noHealth bool                        // leaves out the health service
	socket   string                      // the path of a Unix socket to listen on, in place of TCP
	handle   func(context.Context) error // in place of ending with the code that was asked for
}

func (s setup) guardServer(g *spillway.Guard, opts ...spillgrpc.Option) setup {
	s.server = append(s.server,
		grpc.ChainUnaryInterceptor(spillgrpc.UnaryServerInterceptor(g, opts...)),
		grpc.ChainStreamInterceptor(spillgrpc.StreamServerInterceptor(g, opts...)))
	return s
}

func (s setup) guardClient(g *spillway.Guard, opts ...spillgrpc.Option) setup {
	s.client = append(s.client,
		grpc.WithChainUnaryInterceptor(spillgrpc.UnaryClientInterceptor(g, opts...)),
		grpc.WithChainStreamInterceptor(spillgrpc.StreamClientInterceptor(g, opts...)))
	return s
}

// A side puts a Guard on the server or on the client.
type side func(setup, *spillway.Guard, ...spillgrpc.Option) setup

func eachSide(t *testing.T, test func(*testing.T, side)) {
	t.Run("server", func(t *testing.T) { test(t, setup.guardServer) })
	t.Run("client", func(t *testing.T) { test(t, setup.guardClient) })
}

func eachMethod(t *testing.T, test func(t *testing.T, method string)) {
	t.Run("unary", func(t *testing.T) { test(t, unary) })
	t.Run("stream", func(t *testing.T) { test(t, streaming) })
}

func (s setup) start(t *testing.T) *site {
	t.Helper()
	r := &site{t: t}
	handle := func(ctx context.Context, m any) (any, error) {
		r.served.Add(1)
		if s.handle != nil {
			return m, s.handle(ctx)
		}
		return m, status.Error(codes.Code(m.(*message).GetValue()), "as asked")
	}
	server := grpc.NewServer(s.server...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "test.Echo",
		HandlerType: (*any)(nil),
		Methods: []grpc.MethodDesc{{
			MethodName: "Unary",
			Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
				m := new(message)
				if err := decode(m); err != nil {
					return nil, err
				}
				if intercept == nil {
					return handle(ctx, m)
				}
				return intercept(ctx, m, &grpc.UnaryServerInfo{FullMethod: unary}, handle)
			},
		}},
		Streams: []grpc.StreamDesc{{
			StreamName: "Stream", ClientStreams: true, ServerStreams: true,
			// It greets the client, and then waits to be told how to end.
			Handler: func(_ any, stream grpc.ServerStream) error {
				m := new(message)
				if err := errors.Join(stream.SendMsg(m), stream.RecvMsg(m)); err != nil {
					return err
				}
				_, err := handle(stream.Context(), m)
				return err
			},
		}},
	}, r)
	if !s.noHealth {
		healthpb.RegisterHealthServer(server, health.NewServer())
	}

	network, address, scheme := "tcp", "127.0.0.1:0", ""
	if s.socket != "" {
		network, address, scheme = "unix", s.socket, "unix:"
	}
	listener, err := net.Listen(network, address)
	check.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	r.target = scheme + listener.Addr().String()
	r.conn = r.dial(s.client...)
	return r
}

// dial returns another channel to the server.
func (r *site) dial(opts ...grpc.DialOption) *grpc.ClientConn {
	r.t.Helper()
	conn, err := grpc.NewClient(r.target, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	check.Must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// open returns a stream that has been greeted.
func (r *site) open(ctx context.Context, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := r.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method, opts...)
	if err != nil {
		return nil, err
	}
	return stream, stream.RecvMsg(new(message))
}

func end(stream grpc.ClientStream, code codes.Code) error {
	_ = stream.SendMsg(endWith(code)) // RecvMsg tells what went wrong
	if err := stream.RecvMsg(new(message)); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// call makes a whole call of either kind.
func (r *site) call(ctx context.Context, method string, code codes.Code, opts ...grpc.CallOption) error {
	if method == unary {
		return r.conn.Invoke(ctx, method, endWith(code), new(message), opts...)
	}
	stream, err := r.open(ctx, method, opts...)
	if err != nil {
		return err
	}
	return end(stream, code)
}

// expect makes a call with pairs of metadata, and checks its code.
func (r *site) expect(want codes.Code, method string, pairs ...string) {
	r.t.Helper()
	err := r.call(metadata.AppendToOutgoingContext(r.t.Context(), pairs...), method, codes.OK)
	if status.Code(err) != want {
		r.t.Errorf("%s with %q: got %v, want %v", method, pairs, err, want)
	}
}

type counts struct{ passed, blocked, failed int64 }

// settles waits until a resource has no call in flight, and checks its counts.
func settles(t *testing.T, g *spillway.Guard, resource string, want counts) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); g.Stats(resource).InFlight != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s has %d in flight", resource, g.Stats(resource).InFlight)
		}
	}
	s := g.Stats(resource)
	check.Equal(t, "counts", counts{s.Passed, s.Blocked, s.Failed}, want)
}
