//go:build !race

package spillgrpc_test

import (
	"context"
	"testing"

	"google.golang.org/grpc"

	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestAdmittedUnaryCallAllocatesOnlyItsHandlersContext(t *testing.T) {
	g, ctx := rig.NewGuard(t, `flow: [{resource: "*", concurrency: 1}]`), t.Context()
	server, client := spillgrpc.UnaryServerInterceptor(g), spillgrpc.UnaryClientInterceptor(g)
	info := &grpc.UnaryServerInfo{FullMethod: unary}
	handle := func(context.Context, any) (any, error) { return nil, nil }
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	check.Equal(t, "allocations", testing.AllocsPerRun(100, func() {
		_, err := server(ctx, nil, info, handle)
		check.Must(t, err)
		check.Must(t, client(ctx, unary, nil, nil, nil, invoke))
	}), 1)
}
