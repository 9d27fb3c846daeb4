package gateway

import (
	"net"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// A rewriter makes the request that an upstream gets.
type rewriter struct {
	route.Proxy
	trusted     []netip.Prefix
	rewriteHost bool
}

func newRewriter(s *Settings) rewriter {
	var middleware adapter.Settings[struct{}] // so that both believe the same peers
	middleware.Trust(s.TrustedProxies...)
	return rewriter{route.Proxy{KeepEncodedSlashes: s.KeepEncodedSlashes}, middleware.Trusted(), s.RewriteHost}
}

func (rw *rewriter) rewrite(pr *httputil.ProxyRequest, target *url.URL) {
	out := pr.Out
	out.URL.Scheme, out.URL.Host = target.Scheme, target.Host
	if rw.rewriteHost {
		out.Host = ""
	}
	// The upstream gets the path that the rules saw. It might read /admin/../open as under
	// /admin, or /users/a%2Fb as one user, whose rules the request has not met.
	if rw.Resolves(out.URL) {
		out.URL.Path, out.URL.RawPath = route.CleanKeepingSlash(out.URL.Path), ""
	}
	delete(out.Header, "Expect") // the server answers it when the body is first read
	out.Trailer = nil            // only the names are known, and a bad one would fail the transport
	rw.setForwarded(pr)
}

// setForwarded passes on what a trusted peer says of the client, and nothing that another does.
func (rw *rewriter) setForwarded(pr *httputil.ProxyRequest) {
	in, out := pr.In.Header, pr.Out.Header
	peer, _, _ := net.SplitHostPort(pr.In.RemoteAddr)
	if trusted, _ := adapter.Trusts(rw.trusted, peer); !trusted {
		for name := range out {
			if strings.HasPrefix(name, "X-Forwarded-") || name == "X-Real-Ip" {
				delete(out, name)
			}
		}
		pr.SetXForwarded()
		return
	}
	out["X-Forwarded-For"] = in["X-Forwarded-For"]
	pr.SetXForwarded()
	for _, name := range [...]string{"X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := in[name]; values != nil {
			out[name] = values
		}
	}
}
