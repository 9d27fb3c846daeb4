package spillgrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/transport/adapter"
	"github.com/spillway-go/spillway/internal/transport/grpcstatus"
)

// The messages name no rule and no resource: those are the operator's business.
var statuses = [...]*status.Status{
	adapter.Unavailable: status.New(codes.Unavailable, "service unavailable"),
	adapter.TooMany:     status.New(codes.ResourceExhausted, "too many requests"),
	adapter.Forbidden:   status.New(codes.PermissionDenied, "forbidden"),
}

// A refusalError is a status to gRPC, and an error of Entry to package errors.
type refusalError struct {
	status   *status.Status
	cause    error
	pushback string // the trailer's value; empty to say nothing
	answered bool   // a server has set the trailer, if there is to be one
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
	deadline, _ := r.ctx.Deadline()
	return &refusalError{
		status:   grpcstatus.WithRetryInfo(statuses[refusal], retryAfter),
		cause:    err,
		pushback: grpcstatus.Pushback(retryAfter, deadline),
	}
}

// answer tells the retry policy of a server's caller how long to wait, as that does not read
// RetryInfo. It must be in a trailer: gRPC never retries a call that has had headers.
func (e *refusalError) answer(ctx context.Context) {
	e.answered = true
	if e.pushback != "" {
		trailer := metadata.MD{grpcstatus.PushbackKey: {e.pushback}}
		_ = grpc.SetTrailer(ctx, trailer) // fails only if there is no caller left to tell
	}
}
