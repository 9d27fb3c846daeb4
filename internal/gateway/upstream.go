package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/transport/pemfile"
	"github.com/spillway-go/spillway/rules"
)

// upstreamBreaker is the breaker that each of a route's several upstreams has.
var upstreamBreaker = rules.Degrade{Name: "upstream", Resource: "*", ConsecutiveErrors: 5, OpenFor: 5 * time.Second}

// upstreams is what the upstreams of all routes share.
type upstreams struct {
	transport *http.Transport
	rewriter  rewriter
	// breakers is apart from the user's Guard, whose patterns would count each request twice.
	breakers *spillway.Guard
	logger   *zap.Logger // sparing
}

func newUpstreams(s *Settings, logger *zap.Logger) (*upstreams, error) {
	transport, err := newTransport(s.UpstreamCAFile, s.Timeouts)
	if err != nil {
		return nil, err
	}
	u := &upstreams{transport: transport, rewriter: newRewriter(s), logger: sparing(logger)}
	u.breakers = spillway.New(spillway.WithLogger(zap.NewNop()), spillway.OnEvent(func(e spillway.Event) {
		if e.Kind == spillway.BreakerChanged {
			logger.Info("an upstream's breaker changed", zap.String("upstream", e.Resource), zap.Stringer("to", e.To))
		}
	}))
	if err := u.breakers.Load(rules.Set{Degrade: []rules.Degrade{upstreamBreaker}}); err != nil {
		u.close()
		return nil, err
	}
	return u, nil
}

func (u *upstreams) close() {
	u.breakers.Close()
	u.transport.CloseIdleConnections()
}

// An upstream is one server of a route.
type upstream struct {
	name  string
	proxy httputil.ReverseProxy
}

func (u *upstreams) pool(targets []*url.URL) *pool {
	p := &pool{Resolver: &u.rewriter, breakers: u.breakers, logger: u.logger}
	for _, target := range targets {
		name := target.Scheme + "://" + target.Host
		p.members = append(p.members, &upstream{name, httputil.ReverseProxy{
			Rewrite:      func(pr *httputil.ProxyRequest) { u.rewriter.rewrite(pr, target) },
			Transport:    u.transport,
			BufferPool:   bufferPool{},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { w.(*relay).err = err },
			ErrorLog:     standardLog(u.logger.With(zap.String("upstream", name)), "an upstream broke off its answer"),
		}})
	}
	return p
}

func newTransport(caFile string, timeouts Timeouts) (*http.Transport, error) {
	secure := new(tls.Config)
	if caFile != "" {
		authorities, err := pemfile.Authorities(caFile)
		if err != nil {
			return nil, fmt.Errorf("gateway.upstream_ca_file: %w", err)
		}
		secure.RootCAs = authorities
	}
	dialer := net.Dialer{Timeout: timeouts.Dial}
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			// ResponseHeaderTimeout begins only once the whole request is written.
			return &impatientConn{conn, timeouts.Response}, nil
		},
		TLSClientConfig:       secure,
		TLSHandshakeTimeout:   timeouts.Dial,
		ResponseHeaderTimeout: timeouts.Response,
		MaxIdleConnsPerHost:   1024,
		IdleConnTimeout:       90 * time.Second,
		DisableCompression:    true,
	}, nil
}

// A bufferPool spares each answer the allocation of its copy buffer.
type bufferPool struct{}

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (bufferPool) Get() []byte  { return buffers.Get().(*buffer)[:] }
func (bufferPool) Put(b []byte) { buffers.Put((*buffer)(b)) }
