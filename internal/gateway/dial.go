package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// errNotConnected is wrapped by every error of a dialer.
var errNotConnected = errors.New("no connection")

// A dialer connects to upstreams.
type dialer struct {
	tcp      net.Dialer
	secure   *tls.Config
	timeouts Timeouts
}

// transport returns a transport to one server. If that has TLS, it is offered these protocols.
func (d *dialer) transport(server *url.URL, protocols ...string) *http.Transport {
	secure := d.tlsFor(server, protocols...)
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := d.dial(ctx, address, secure)
		if err != nil {
			return nil, err
		}
		return newUpstreamConn(conn), nil
	}
	return &http.Transport{
		DialContext:           dial,
		DialTLSContext:        dial,
		ResponseHeaderTimeout: d.timeouts.Response,
		MaxIdleConnsPerHost:   1024,
		IdleConnTimeout:       d.timeouts.UpstreamIdle,
		DisableCompression:    true,
	}
}

// tlsFor returns nil for a server that has no TLS.
func (d *dialer) tlsFor(server *url.URL, protocols ...string) *tls.Config {
	if server.Scheme != "https" {
		return nil
	}
	secure := d.secure.Clone()
	secure.ServerName, secure.NextProtos = server.Hostname(), protocols
	secure.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	return secure
}

// dial connects to an address, with TLS unless secure is nil.
func (d *dialer) dial(ctx context.Context, address string, secure *tls.Config) (net.Conn, error) {
	tcp, err := d.tcp.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotConnected, err)
	}
	// A transport's ResponseHeaderTimeout begins only once the whole request is written.
	conn := &impatientConn{tcp, d.timeouts.Response}
	if secure == nil {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeouts.Dial)
	defer cancel()
	client := tls.Client(conn, secure)
	if err := client.HandshakeContext(ctx); err != nil {
		_ = tcp.Close() // the handshake's error says more
		return nil, fmt.Errorf("%w: TLS handshake: %w", errNotConnected, err)
	}
	return client, nil
}
