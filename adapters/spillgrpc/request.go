package spillgrpc

import (
	"context"
	"net"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// A Request is what options are told of a call, beside its context.
type Request struct {
	// FullMethod is the service and method, as in "/shop.Orders/Create".
	FullMethod string
	// Message is the argument of a unary call, and nil for a stream.
	Message any
}

// An rpc is a call as package adapter sees it: the HTTP request that carries it.
type rpc struct {
	Request
	ctx      context.Context
	outbound bool
	conn     *grpc.ClientConn // if it is outbound
}

func (r *rpc) Method() string                        { return http.MethodPost }
func (r *rpc) Path() string                          { return r.FullMethod }
func (r *rpc) ForwardedFor() []string                { return r.metadata("x-forwarded-for") }
func (r *rpc) Query() string                         { return "" }
func (r *rpc) Cookie(string) string                  { return "" }
func (r *rpc) Route() (resource string, routed bool) { return "", true }
func (r *rpc) Param(string) string                   { return "" }

func (r *rpc) Host() string {
	if !r.outbound {
		return r.Header(":authority")
	}
	// A canonical target is scheme://resolver/endpoint.
	_, rest, _ := strings.Cut(r.conn.CanonicalTarget(), "://")
	_, endpoint, _ := strings.Cut(rest, "/")
	return endpoint
}

func (r *rpc) Header(name string) string {
	if strings.EqualFold(name, "host") { // gRPC keeps it out of the metadata
		return r.Host()
	}
	if values := r.metadata(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (r *rpc) metadata(name string) []string {
	if !r.outbound {
		return metadata.ValueFromIncomingContext(r.ctx, name)
	}
	md, _ := metadata.FromOutgoingContext(r.ctx)
	return md.Get(name)
}

func (r *rpc) Peer() string {
	// The peer in an outbound call's context is that of the handler that makes it.
	p, ok := peer.FromContext(r.ctx)
	if r.outbound || !ok || p.Addr == nil {
		return ""
	}
	switch addr := p.Addr.(type) {
	case *net.TCPAddr:
		return addr.IP.String() // spares spelling a port that would be cut off
	case *net.UnixAddr:
		return "@" // package adapter reads this as loopback; a client can give its socket any name
	default:
		return addr.String()
	}
}
