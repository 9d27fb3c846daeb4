package spillgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const hourly = `flow: [{name: secret, resource: "*", rate: 1/h}]`

func retryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}

// refusedForAnHour checks all that a server tells a caller who is over the hourly limit.
func (r *site) refusedForAnHour(method string) {
	r.t.Helper()
	var trailer metadata.MD
	err := r.call(r.t.Context(), method, codes.OK, grpc.Trailer(&trailer))
	check.Equal(r.t, "error", fmt.Sprint(err), "rpc error: code = ResourceExhausted desc = too many requests")
	check.Equal(r.t, "delay", retryDelay(err).Round(time.Hour), time.Hour)
	check.Equal(r.t, "pushback", strings.Join(trailer[pushback], ","), "-1")
}

func TestRefusalsHaveTheirCodes(t *testing.T) {
	eachSide(t, func(t *testing.T, guard side) {
		for document, want := range map[string]codes.Code{
			`flow: [{resource: "*", rate: 0/s}]`:                codes.ResourceExhausted,
			`degrade: [{resource: "*", switched_off: true}]`:    codes.Unavailable,
			`access: [{resource: "*", allow: {role: "owner"}}]`: codes.PermissionDenied,
		} {
			r := guard(setup{}, rig.NewGuard(t, document)).start(t)
			r.expect(want, unary)
			r.expect(want, streaming)
			check.Equal(t, "calls served", r.served.Load(), 0)
		}
	})
}

func TestServerSaysWhenToRetry(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		r := setup{}.guardServer(rig.NewGuard(t, hourly)).start(t)
		r.expect(codes.OK, method)
		r.refusedForAnHour(method)
	})
}

func TestChainedGuardsAnswerOnce(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		outer := rig.NewGuard(t, "flow: []")
		r := setup{}.guardServer(outer).guardServer(rig.NewGuard(t, hourly)).start(t)
		r.expect(codes.OK, method)
		r.refusedForAnHour(method)
		settles(t, outer, method, counts{passed: 2})
	})
}

func TestBlockFurtherInIsNoFailure(t *testing.T) {
	eachSide(t, func(t *testing.T, guard side) {
		outer, inner := rig.NewGuard(t, "flow: []"), rig.NewGuard(t, `degrade: [{resource: "*", switched_off: true}]`)
		r := guard(guard(setup{}, outer), inner).start(t)
		for _, method := range []string{unary, streaming} {
			r.expect(codes.Unavailable, method)
			settles(t, outer, method, counts{passed: 1})
		}
	})
}

var policy = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 3, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
	"retryableStatusCodes": ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]}}]}`)

func TestPushbackIsOnlyForAWaitThatTheCallerCanSitOut(t *testing.T) {
	for _, test := range []struct {
		wait, timeout time.Duration
		want          string
	}{
		{250 * time.Millisecond, 0, "250"},
		{3 * time.Second, time.Minute, "3000"},
		{3001 * time.Millisecond, time.Minute, "-1"},
		{time.Minute, 0, "-1"},
		{3 * time.Second, 2900 * time.Millisecond, "-1"},
	} {
		block := &entry.BlockError{Reason: entry.ReasonBreaker, RetryAfter: test.wait}
		r := setup{handle: func(context.Context) error { return block }}.guardServer(rig.NewGuard(t, "flow: []")).start(t)
		for _, method := range []string{unary, streaming} {
			ctx, cancel := context.WithTimeout(t.Context(), test.timeout)
			if test.timeout == 0 {
				ctx = t.Context()
			}
			var trailer metadata.MD
			err := r.call(ctx, method, codes.OK, grpc.Trailer(&trailer))
			cancel()
			check.Equal(t, fmt.Sprint("pushback for ", test), strings.Join(trailer[pushback], ","), test.want)
			check.Equal(t, fmt.Sprint("delay for ", test), retryDelay(err), test.wait)
		}
	}
}

func TestRetryPolicyDoesNotSleepAtAnOpenBreaker(t *testing.T) {
	g := rig.NewGuard(t, `degrade: [{resource: "*", error_count: 1, open_for: 30s}]`)
	r := setup{client: []grpc.DialOption{policy}}.guardServer(g).start(t)
	check.Equal(t, "the failure", status.Code(r.call(t.Context(), unary, codes.Internal)), codes.Internal)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	err := r.call(ctx, unary, codes.OK)
	check.Equal(t, "code", status.Code(err), codes.Unavailable)
	check.Equal(t, "RetryInfo has the true wait", retryDelay(err) > 10*time.Second, true)
	settles(t, g, unary, counts{passed: 1, blocked: 1, failed: 1})
}

func TestRetryPolicyObeysRefusals(t *testing.T) {
	for name, test := range map[string]struct {
		block    entry.BlockError
		attempts int64
	}{
		"passing":   {entry.BlockError{Reason: entry.ReasonRate, RetryAfter: time.Millisecond}, 3},
		"permanent": {entry.BlockError{Reason: entry.ReasonRate, Permanent: true}, 1},
	} {
		s := setup{client: []grpc.DialOption{policy}, handle: func(context.Context) error { return &test.block }}
		r := s.guardServer(rig.NewGuard(t, "flow: []")).start(t)
		r.expect(codes.ResourceExhausted, unary)
		check.Equal(t, name, r.served.Load(), test.attempts)
	}
}

func TestHandlersOwnBlockIsARefusal(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		g := rig.NewGuard(t, `flow: [{name: secret, resource: db, rate: 1/h}]`)
		r := setup{handle: func(ctx context.Context) error {
			e, err := g.Entry(ctx, "db")
			if err != nil {
				return fmt.Errorf("loading: %w", err)
			}
			e.Exit()
			return nil
		}}.guardServer(g).start(t)
		r.expect(codes.OK, method)
		r.refusedForAnHour(method)
		settles(t, g, method, counts{passed: 2})
	})
}

func TestClientRefusalIsAStatusAndABlock(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		r := setup{}.guardClient(rig.NewGuard(t, hourly)).start(t)
		r.expect(codes.OK, method)
		err := fmt.Errorf("calling: %w", r.call(t.Context(), method, codes.OK))
		check.Equal(t, "code", status.Code(err), codes.ResourceExhausted)
		check.Equal(t, "delay", retryDelay(err).Round(time.Hour), time.Hour)
		check.Equal(t, "names the rule", strings.Contains(status.Convert(err).Message(), "secret"), false)
		check.Equal(t, "is ErrBlocked", errors.Is(err, entry.ErrBlocked), true)
		if block, ok := errors.AsType[*entry.BlockError](err); !ok || block.Rule != "secret" {
			t.Errorf("got block %v", block)
		}
	})
}

func TestEndedContextKeepsItsCode(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		r := setup{}.guardClient(rig.NewGuard(t, hourly)).start(t)
		canceled, cancel := context.WithCancel(t.Context())
		cancel()
		late, cancel := context.WithTimeout(t.Context(), -1)
		defer cancel()
		check.Equal(t, "canceled", status.Code(r.call(canceled, method, codes.OK)), codes.Canceled)
		check.Equal(t, "late", status.Code(r.call(late, method, codes.OK)), codes.DeadlineExceeded)
	})
}

func TestWithBlocked(t *testing.T) {
	own := spillgrpc.WithBlocked(func(_ context.Context, r spillgrpc.Request, block *entry.BlockError) *status.Status {
		if r.FullMethod == streaming {
			return nil
		}
		return status.New(codes.Aborted, string(block.Reason))
	})
	eachSide(t, func(t *testing.T, guard side) {
		r := guard(setup{}, rig.NewGuard(t, `flow: [{resource: "*", rate: 0/s}]`), own).start(t)
		var trailer metadata.MD
		err := r.call(t.Context(), unary, codes.OK, grpc.Trailer(&trailer))
		check.Equal(t, "error", fmt.Sprint(err), "rpc error: code = Aborted desc = rate")
		check.Equal(t, "pushbacks", len(trailer[pushback]), 0)
		r.expect(codes.ResourceExhausted, streaming)
	})
}
