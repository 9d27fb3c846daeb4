package spillgrpc_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const oneAtATime = `flow: [{resource: "*", concurrency: 1}]`

func TestStreamIsInFlightToItsEnd(t *testing.T) {
	eachSide(t, func(t *testing.T, guard side) {
		for _, code := range []codes.Code{codes.Canceled, codes.OK, codes.Internal} {
			g := rig.NewGuard(t, oneAtATime)
			r := guard(setup{}, g).start(t)
			ctx, cancel := context.WithCancel(t.Context())
			first, err := r.open(ctx, streaming)
			check.Must(t, err)
			r.expect(codes.ResourceExhausted, streaming)

			want := counts{passed: 1, blocked: 1}
			if code == codes.Internal {
				want.failed = 1
			}
			if code == codes.Canceled {
				cancel()
			} else {
				check.Equal(t, "code", status.Code(end(first, code)), code)
			}
			settles(t, g, streaming, want)
			cancel() // a second end must free no second permit

			third, err := r.open(t.Context(), streaming)
			check.Must(t, err)
			r.expect(codes.ResourceExhausted, streaming)
			check.Must(t, end(third, codes.OK))
			settles(t, g, streaming, counts{2, 2, want.failed})
			check.Equal(t, "latency", g.Stats(streaming).P99, 0)
		}
	})
}

func TestClosingTheConnectionEndsItsStreams(t *testing.T) {
	eachSide(t, func(t *testing.T, guard side) {
		g := rig.NewGuard(t, oneAtATime)
		r := guard(setup{}, g).start(t)
		_, err := r.open(t.Context(), streaming)
		check.Must(t, err)
		check.Must(t, r.conn.Close())
		settles(t, g, streaming, counts{passed: 1})
	})
}

func TestWhichCodesAreFailures(t *testing.T) {
	faults := []codes.Code{codes.Unknown, codes.DeadlineExceeded, codes.Unimplemented, codes.Internal, codes.Unavailable, codes.DataLoss}
	eachMethod(t, func(t *testing.T, method string) {
		server, client := rig.NewGuard(t, "flow: []"), rig.NewGuard(t, "flow: []")
		r := setup{}.guardServer(server).guardClient(client).start(t)
		var onServer, onClient int64
		for code := range codes.Unauthenticated + 1 {
			check.Equal(t, "code", status.Code(r.call(t.Context(), method, code)), code)
			if slices.Contains(faults, code) {
				onServer++
			}
			if slices.Contains(faults, code) || code == codes.ResourceExhausted {
				onClient++
			}
			settles(t, server, method, counts{passed: int64(code) + 1, failed: onServer})
			settles(t, client, method, counts{passed: int64(code) + 1, failed: onClient})
		}
	})
}

func TestCanceledCallIsNoSuccess(t *testing.T) {
	eachSide(t, func(t *testing.T, guard side) {
		r := guard(setup{}, rig.NewGuard(t, `degrade: [{resource: "*", consecutive_errors: 2}]`)).start(t)
		for _, code := range []codes.Code{codes.Internal, codes.Canceled, codes.Internal} {
			check.Equal(t, "code", status.Code(r.call(t.Context(), unary, code)), code)
		}
		r.expect(codes.Unavailable, unary)
	})
}

func TestDeadlineIsAFailureOnlyForTheClient(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		server, client := rig.NewGuard(t, "flow: []"), rig.NewGuard(t, "flow: []")
		r := setup{handle: func(ctx context.Context) error {
			<-ctx.Done()
			return errors.New("interrupted")
		}}.guardServer(server).guardClient(client).start(t)
		// On a busy machine the deadline may pass before the handler has begun.
		for r.served.Load() == 0 {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			_ = r.call(ctx, method, codes.OK)
			cancel()
		}
		settles(t, server, method, counts{passed: server.Stats(method).Passed})
		sent := client.Stats(method).Passed
		settles(t, client, method, counts{passed: sent, failed: sent})
	})
}

func TestCallerThatHasGoneIsNoFailure(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		g := rig.NewGuard(t, "flow: []")
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		r := setup{handle: func(ctx context.Context) error {
			leave()
			<-ctx.Done()
			return status.Error(codes.Internal, "interrupted")
		}}.guardServer(g).start(t)
		check.Equal(t, "code", status.Code(r.call(ctx, method, codes.OK)), codes.Canceled)
		settles(t, g, method, counts{passed: 1})
	})
}

func TestWithFailure(t *testing.T) {
	notFound := spillgrpc.WithFailure(func(_ context.Context, _ spillgrpc.Request, code codes.Code) bool { return code == codes.NotFound })
	eachSide(t, func(t *testing.T, guard side) {
		g := rig.NewGuard(t, "flow: []")
		r := guard(setup{}, g, notFound).start(t)
		_ = r.call(t.Context(), unary, codes.Internal)
		settles(t, g, unary, counts{passed: 1})
		_ = r.call(t.Context(), unary, codes.NotFound)
		settles(t, g, unary, counts{passed: 2, failed: 1})
	})
}

// panicTenTimes returns a function that panics with 1 to 10, and then does nothing.
func panicTenTimes() func() {
	values := make(chan int, 10)
	for i := range cap(values) {
		values <- i + 1
	}
	close(values)
	return func() {
		if value, ok := <-values; ok {
			panic(value)
		}
	}
}

// recovered turns a panic into a status that tells its value.
func recovered(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = status.Errorf(codes.Code(value.(int)), "recovered")
		}
	}()
	return f()
}

func TestPanicFailsFreesItsPermitAndGoesOn(t *testing.T) {
	const twoAtATime = `flow: [{resource: "*", concurrency: 2}]`
	never := spillgrpc.WithFailure(func(context.Context, spillgrpc.Request, codes.Code) bool { return false })
	verify := func(r *site, method string, around func(func() error) error) {
		for i := range codes.Code(10) {
			err := around(func() error { return r.call(r.t.Context(), method, codes.OK) })
			check.Equal(r.t, "panic", status.Convert(err).String(), status.New(i+1, "recovered").String())
		}
		r.expect(codes.OK, method)
	}
	eachMethod(t, func(t *testing.T, method string) {
		t.Run("server", func(t *testing.T) {
			g, explode := rig.NewGuard(t, twoAtATime), panicTenTimes()
			r := setup{
				handle: func(context.Context) error { explode(); return nil },
				server: []grpc.ServerOption{
					grpc.UnaryInterceptor(func(ctx context.Context, m any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
						return m, recovered(func() error { _, err := next(ctx, m); return err })
					}),
					grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
						return recovered(func() error { return next(service, stream) })
					}),
				},
			}.guardServer(g, never).start(t)
			verify(r, method, func(call func() error) error { return call() })
			settles(t, g, method, counts{passed: 11, failed: 10})
		})
		t.Run("client", func(t *testing.T) {
			g, explode := rig.NewGuard(t, twoAtATime), panicTenTimes()
			s := setup{}.guardClient(g, never)
			s.client = append(s.client,
				grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, m, reply any, conn *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
					explode()
					return next(ctx, method, m, reply, conn, opts...)
				}),
				grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
					explode()
					return next(ctx, desc, conn, method, opts...)
				}))
			verify(s.start(t), method, recovered)
			settles(t, g, method, counts{passed: 11, failed: 10})
		})
	})
}

func TestCallThatMeetsTheInterceptorTwiceCountsOnce(t *testing.T) {
	g := rig.NewGuard(t, `flow: [{resource: "*", concurrency: 1}]`)
	intercept, info := spillgrpc.UnaryServerInterceptor(g), &grpc.UnaryServerInfo{FullMethod: unary}
	_, err := intercept(t.Context(), nil, info, func(ctx context.Context, _ any) (any, error) {
		return intercept(ctx, nil, info, func(context.Context, any) (any, error) { return nil, nil })
	})
	check.Must(t, err)
	check.Equal(t, "passed", g.Stats(unary).Passed, 1)
}
