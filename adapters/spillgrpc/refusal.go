package spillgrpc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// The messages name no rule and no resource: those are the operator's business.
var statuses = [...]*status.Status{
	adapter.Unavailable: status.New(codes.Unavailable, "service unavailable"),
	adapter.TooMany:     status.New(codes.ResourceExhausted, "too many requests"),
	adapter.Forbidden:   status.New(codes.PermissionDenied, "forbidden"),
}

// maxPushback is the longest wait that a retry policy is told to sit out. gRPC sleeps inside
// the call, so a longer one would turn a quick refusal into a hang. It is shorter than a
// breaker's default time open.
const maxPushback = 3 * time.Second

// noRetry is the pushback that tells a retry policy to give up.
const noRetry = -time.Millisecond

// A refusalError is a status to gRPC, and an error of Entry to package errors.
type refusalError struct {
	status   *status.Status
	cause    error
	pushback time.Duration // the wait, or noRetry; 0 to say nothing
	answered bool          // a server has set the trailer, if there is to be one
}

// Error leaves the cause out, since gRPC sends the text of an error that wraps a status.
func (e *refusalError) Error() string              { return e.status.String() }
func (e *refusalError) GRPCStatus() *status.Status { return e.status }
func (e *refusalError) Unwrap() error              { return e.cause }

// refuse returns the refusal for an error of Entry.
func (in *interceptor) refuse(r *rpc, err error) *refusalError {
	block, isBlock := errors.AsType[*entry.BlockError](err)
	switch {
	case isBlock && in.blocked != nil:
		if own := in.blocked(r.ctx, r.Request, block); own.Code() != codes.OK {
			return &refusalError{status: own, cause: err}
		}
	case !isBlock && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)):
		return &refusalError{status: status.FromContextError(err), cause: err}
	}

	refusal, retryAfter := adapter.RefusalOf(err)
	e := &refusalError{status: statuses[refusal], cause: err, pushback: pushbackFor(r.ctx, retryAfter)}
	if retryAfter > 0 {
		if detailed, err := e.status.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)}); err == nil {
			e.status = detailed
		}
	}
	return e
}

// pushbackFor returns the wait if a caller does well to sleep through it, and else noRetry.
func pushbackFor(ctx context.Context, wait time.Duration) time.Duration {
	if wait <= 0 || wait > maxPushback {
		return noRetry
	}
	if deadline, ok := ctx.Deadline(); ok && wait >= time.Until(deadline) {
		return noRetry
	}
	return wait
}

// answer tells the retry policy of a server's caller how long to wait, as that does not read
// RetryInfo. It must be in a trailer: gRPC never retries a call that has had headers.
func (e *refusalError) answer(ctx context.Context) {
	if e.answered = true; e.pushback != 0 {
		trailer := metadata.MD{"grpc-retry-pushback-ms": {strconv.FormatInt(e.pushback.Milliseconds(), 10)}}
		_ = grpc.SetTrailer(ctx, trailer) // fails only if there is no caller left to tell
	}
}
