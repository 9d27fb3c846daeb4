// Package grpcstatus is what the gRPC adapter and the gateway share: the status that a blocked
// call gets, which codes are failures, and which calls are health checks.
package grpcstatus

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spillway-go/spillway"
)

// maxPushback is the longest wait that a retry policy is told to sit out. gRPC sleeps inside
// the call, so a longer one would turn a quick refusal into a hang. It is shorter than a
// breaker's default time open.
const maxPushback = 3 * time.Second

// PushbackKey names the trailer that a caller's retry policy reads in place of RetryInfo.
const PushbackKey = "grpc-retry-pushback-ms"

// Pushback returns the value of that trailer: the wait in milliseconds if the caller does well to
// sleep through it, and else -1, which means to give up. The deadline is zero if there is none.
func Pushback(wait time.Duration, deadline time.Time) string {
	if wait <= 0 || wait > maxPushback || !deadline.IsZero() && wait >= time.Until(deadline) {
		return "-1"
	}
	return strconv.FormatInt((wait + time.Millisecond - 1).Milliseconds(), 10)
}

// WithRetryInfo returns s with the wait in its details, unless trying again is of no use.
func WithRetryInfo(s *status.Status, wait time.Duration) *status.Status {
	if wait <= 0 {
		return s
	}
	detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	if err != nil {
		return s // the status stands without its details
	}
	return detailed
}

// IsServerFault reports whether a code is the like of a 5xx. Unimplemented is not: a caller can
// get it by making up a method.
func IsServerFault(code codes.Code) bool {
	switch code {
	case codes.Unknown, codes.DeadlineExceeded, codes.Internal, codes.Unavailable, codes.DataLoss:
		return true
	default:
		return false
	}
}

// IsHealthCheck reports whether a method is one of gRPC's health service. The names are whole,
// or a caller could make up a method that no rule applies to.
func IsHealthCheck(method string) bool {
	switch method {
	case "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/List", "/grpc.health.v1.Health/Watch":
		return true
	default:
		return false
	}
}

// IsExempt reports whether a call is to pass uncounted. Health checks do: each idle channel
// keeps a Watch open, and a refused check takes a server out of service. That is unless a rule
// names the health service, rather than only matching it as "*" does.
func IsExempt(guard *spillway.Guard, method string) bool {
	// A method is the path of a POST, whose route is the most specific pattern that the rules have.
	return IsHealthCheck(method) && !strings.Contains(guard.Route(http.MethodPost, method), "/grpc.health")
}
