//go:build !race

package spillgrpc_test

import (
	"context"
	"testing"

	"google.golang.org/grpc"

	"github.com/spillway-go/spillway/adapters/spillgrpc"
)

func TestAdmittedUnaryCallAllocatesOnlyItsHandlersContext(t *testing.T) {
	g, ctx := newGuard(t, `flow: [{resource: "*", concurrency: 1}]`), t.Context()
	server, client := spillgrpc.UnaryServerInterceptor(g), spillgrpc.UnaryClientInterceptor(g)
	info := &grpc.UnaryServerInfo{FullMethod: unary}
	handle := func(context.Context, any) (any, error) { return nil, nil }
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		_, err := server(ctx, nil, info, handle)
		must(t, err)
		must(t, client(ctx, unary, nil, nil, nil, invoke))
	}), 1)
}
