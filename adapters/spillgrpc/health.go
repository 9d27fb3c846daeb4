package spillgrpc

import (
	"net/http"
	"strings"

	"github.com/spillway-go/spillway"
)

// isHealthCheck reports whether a method is one of gRPC's health service. The names are whole,
// or a caller could make up a method that no rule applies to.
func isHealthCheck(method string) bool {
	switch method {
	case "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/List", "/grpc.health.v1.Health/Watch":
		return true
	default:
		return false
	}
}

// rulesNameHealthCheck reports whether a rule in force names a method of the health service,
// rather than only matching it as "*" does. A method is the path of a POST, and its route is
// the most specific pattern that the rules have for that path.
func rulesNameHealthCheck(guard *spillway.Guard, method string) bool {
	return strings.Contains(guard.Route(http.MethodPost, method), "/grpc.health")
}
