package gateway

import (
	"net"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spillway-go/spillway/internal/edge"
	"github.com/spillway-go/spillway/internal/route"
)

// A rewriter makes the request that an upstream gets.
type rewriter struct {
	trusted            []netip.Prefix
	rewriteHost        bool
	keepEncodedSlashes bool
}

func newRewriter(s *Settings) rewriter {
	var middleware edge.Settings[struct{}] // so that both believe the same peers
	middleware.Trust(s.TrustedProxies...)
	return rewriter{middleware.Trusted(), s.RewriteHost, s.KeepEncodedSlashes}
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
		out.URL.Path, out.URL.RawPath = cleanKeepingSlash(out.URL.Path), ""
	}
	delete(out.Header, "Expect") // the server answers it when the body is first read
	out.Trailer = nil            // only the names are known, and a bad one would fail the transport
	rw.setForwarded(pr)
}

// Resolves implements [edge.Resolver]: it reports whether an upstream gets a path with other
// segments than were sent.
func (rw *rewriter) Resolves(u *url.URL) bool {
	return cleanKeepingSlash(u.Path) != u.Path || !rw.keepEncodedSlashes && strings.Contains(strings.ToUpper(u.RawPath), "%2F")
}

func cleanKeepingSlash(path string) string {
	clean := route.Clean(path)
	switch {
	case clean == "/" || !strings.HasSuffix(path, "/"):
		return clean
	case clean == path[:len(path)-1]:
		return path
	}
	return clean + "/"
}

// setForwarded passes on what a trusted peer says of the client, and nothing that another does.
func (rw *rewriter) setForwarded(pr *httputil.ProxyRequest) {
	in, out := pr.In.Header, pr.Out.Header
	peer, _, _ := net.SplitHostPort(pr.In.RemoteAddr)
	if trusted, _ := edge.Trusts(rw.trusted, peer); !trusted {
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
