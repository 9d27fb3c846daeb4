package spillgrpc_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/rules"
)

func Example() {
	set, err := rules.Parse([]byte(`flow: [{resource: /grpc.health.v1.Health/Check, per: ip, rate: 2/min}]`))
	if err != nil {
		log.Fatal(err)
	}
	guard := spillway.New()
	if err := guard.Load(set); err != nil {
		log.Fatal(err)
	}

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(spillgrpc.UnaryServerInterceptor(guard)),
		grpc.ChainStreamInterceptor(spillgrpc.StreamServerInterceptor(guard)),
	)
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		_, err := healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err))
	}
	_ = conn.Close()
	server.Stop()
	guard.Close()
	// Output:
	// OK
	// OK
	// ResourceExhausted
}
