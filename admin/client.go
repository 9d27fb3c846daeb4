package admin

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// A client is where a request comes from.
type client struct {
	// address is the peer's, or the address that trusted proxies report.
	address netip.Addr
	// claimed is the next hop back in X-Forwarded-For, if there is one. It can be believed if
	// address is a proxy that the operator has not named. Otherwise it may be forged.
	claimed netip.Addr
	// local is set if the request shows no sign of having been made on another machine.
	local bool
}

func clientOf(r *http.Request, s settings) client {
	request := &adapter.HTTPRequest{Request: &http.Request{RemoteAddr: peerOf(r).String(), Header: r.Header}}
	trusted := s.proxies.Trusted()
	c := client{
		address: parseAddress(adapter.ClientAddress(request, trusted)),
		local:   remoteSign(r, s.loopbackName) == "",
	}

	oneMore := slices.Concat(trusted, []netip.Prefix{netip.PrefixFrom(c.address, c.address.BitLen())})
	if hop := parseAddress(adapter.ClientAddress(request, oneMore)); hop != c.address {
		c.claimed = hop
	}
	return c
}

// addressToLog returns a request's peer with its port, or the client that trusted proxies report.
func addressToLog(r *http.Request, s settings) string {
	if address := clientOf(r, s).address; address != peerOf(r) {
		return address.String()
	}
	return r.RemoteAddr
}

// A clientSet remembers the clients that were added most recently.
type clientSet struct {
	lastAdded map[client]uint64 // the value of additions at that time
	additions uint64
}

const maxKnownClients = 1000

func (s *clientSet) has(c client) bool {
	_, found := s.lastAdded[c]
	return found
}

func (s *clientSet) add(c client) {
	if s.lastAdded == nil {
		s.lastAdded = make(map[client]uint64)
	}
	s.additions++
	s.lastAdded[c] = s.additions
	if len(s.lastAdded) <= maxKnownClients {
		return
	}
	oldest := c
	for other, added := range s.lastAdded {
		if added < s.lastAdded[oldest] {
			oldest = other
		}
	}
	delete(s.lastAdded, oldest)
}
