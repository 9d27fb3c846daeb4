package spillgrpc_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const (
	healthCheck = healthpb.Health_Check_FullMethodName
	watch       = healthpb.Health_Watch_FullMethodName
)

// health returns the codes of a Check, a List and a Watch.
func (r *site) health() [3]codes.Code {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	client := healthpb.NewHealthClient(r.conn)
	_, checkErr := client.Check(ctx, &healthpb.HealthCheckRequest{})
	_, listErr := client.List(ctx, &healthpb.HealthListRequest{})
	stream, watchErr := client.Watch(ctx, &healthpb.HealthCheckRequest{})
	if watchErr == nil {
		_, watchErr = stream.Recv()
	}
	return [...]codes.Code{status.Code(checkErr), status.Code(listErr), status.Code(watchErr)}
}

const refused = codes.ResourceExhausted

func TestIdleChannelsHoldNoPermits(t *testing.T) {
	g := rig.NewGuard(t, `flow: [{resource: "*", shared: true, concurrency: 3}]`)
	r := setup{}.guardServer(g).start(t)
	for range 5 {
		// A call waits until the channel's Watch has said that the server is healthy.
		r.conn = r.dial(grpc.WithDefaultServiceConfig(
			`{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}`))
		r.expect(codes.OK, unary)
	}
	settles(t, g, watch, counts{})
}

func TestBroadRulesLeaveHealthChecksAlone(t *testing.T) {
	eachSide(t, func(t *testing.T, guard side) {
		for _, pattern := range []string{"*", "/*", "regex:.*"} {
			g := rig.NewGuard(t, fmt.Sprintf(`flow: [{resource: %q, rate: 0/s}]`, pattern))
			r := guard(setup{}, g).start(t)
			check.Equal(t, pattern, r.health(), [3]codes.Code{})
			r.expect(refused, unary)
			settles(t, g, healthCheck, counts{})
		}
	})
}

func TestARuleThatNamesHealthChecksAppliesUntilItIsRemoved(t *testing.T) {
	const broad = `degrade: [{resource: "*", switched_off: true}]`
	eachSide(t, func(t *testing.T, guard side) {
		g := rig.NewGuard(t, broad)
		r := guard(setup{}, g).start(t)
		for pattern, want := range map[string][3]codes.Code{
			healthCheck:                {refused, codes.OK, codes.OK},
			watch:                      {codes.OK, codes.OK, refused},
			"/grpc.health.v1.Health/*": {refused, refused, refused},
			"/grpc.health.*":           {refused, refused, refused},
		} {
			rig.Wrap(t, g).MustLoad(fmt.Sprintf(`flow: [{resource: %q, rate: 0/s}, {resource: "/*", rate: 100/s}]`, pattern))
			check.Equal(t, pattern, r.health(), want)
			rig.Wrap(t, g).MustLoad(broad)
			check.Equal(t, "after "+pattern, r.health(), [3]codes.Code{})
		}
	})
}

// The broad rule takes over the state of the exact one, which must not keep the name alive.
func TestWideningAHealthRuleLeavesHealthChecksAlone(t *testing.T) {
	g := rig.NewGuard(t, fmt.Sprintf(`flow: [{resource: %q, rate: 0/s}]`, healthCheck))
	r := setup{}.guardServer(g).start(t)
	rig.Wrap(t, g).MustLoad(`flow: [{resource: "*", rate: 0/s}]`)
	check.Equal(t, "codes", r.health(), [3]codes.Code{})
}

func TestARuleThatNamesHealthChecksAppliesInAProxy(t *testing.T) {
	g := rig.NewGuard(t, `flow: [{resource: /grpc.health.v1.Health/*, rate: 0/s}]`)
	r := setup{server: []grpc.ServerOption{unknownService}, noHealth: true}.guardServer(g).start(t)
	check.Equal(t, "codes", r.health(), [3]codes.Code{refused, refused, refused})
}

func TestHealthChecksAreLeftAloneUnderTheProgramsOwnName(t *testing.T) {
	g := rig.NewGuard(t, `flow: [{resource: api, rate: 0/s}]`)
	r := setup{}.guardServer(g, spillgrpc.WithResource(func(context.Context, spillgrpc.Request) string { return "api" })).start(t)
	check.Equal(t, "codes", r.health(), [3]codes.Code{})
	r.expect(refused, unary)
}

func TestAMadeUpHealthMethodMeetsTheRules(t *testing.T) {
	r := setup{server: []grpc.ServerOption{unknownService}}.guardServer(rig.NewGuard(t, `flow: [{resource: "*", rate: 0/s}]`)).start(t)
	for _, method := range []string{"/grpc.health.v1.Health/Other", "/grpc.health.v1.Other/Check", healthCheck + "/../../test.Echo/Unary"} {
		r.expect(refused, method)
	}
}
