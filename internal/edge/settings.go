package edge

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/chain"
)

// Settings are the options that all adapters have, for a framework whose requests are Rs.
type Settings[R any] struct {
	// Resource names a request. If it is nil or returns "", the adapter does.
	Resource func(R) string
	// Skip reports whether a request is to pass uncounted. It may be nil.
	Skip func(R) bool
	// QuotaHeaders makes answers tell the state of the tightest rate.
	QuotaHeaders bool

	attrs   map[string]func(R) string
	trusted []netip.Prefix
}

// AddAttr adds an attribute, or replaces one of the usual ones.
func (s *Settings[R]) AddAttr(name string, value func(R) string) {
	if s.attrs == nil {
		s.attrs = make(map[string]func(R) string)
	}
	s.attrs[chain.CanonicalAttr(name)] = value
}

// Trust adds to the proxies whose X-Forwarded-For is believed.
func (s *Settings[R]) Trust(proxies ...netip.Prefix) {
	for _, p := range proxies {
		if p.Addr().Is4In6() { // addresses are compared unmapped
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
		}
		s.trusted = append(s.trusted, p)
	}
}

// ParseRange reads an address or a range of them, for [Settings.Trust].
func ParseRange(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, errors.New("takes IP addresses, and ranges such as 10.0.0.0/8")
	}
	return prefix, nil
}

// Trusted returns those proxies.
func (s *Settings[R]) Trusted() []netip.Prefix { return slices.Clip(s.trusted) }

// Skips reports whether a request is to pass uncounted.
func (s *Settings[R]) Skips(r R) bool { return s.Skip != nil && s.Skip(r) }

// Name returns the resource that the program gives a request, or "".
func (s *Settings[R]) Name(r R) string {
	if s.Resource == nil {
		return ""
	}
	return s.Resource(r)
}

// A Call is one request on its way through a Guard. Adapters embed it in something that
// they pool or allocate anyway. It must not move or be reused until it has exited.
type Call[R any] struct {
	entry.Entry

	settings *Settings[R]
	native   R
	request  Request
	inbound  bool
	excused  bool
	source   chain.Source
}

// Enter asks a Guard to admit a request that a server has received, or if inbound is false
// one that a client is about to send.
func (c *Call[R]) Enter(ctx context.Context, g *spillway.Guard, s *Settings[R], resource string, native R, request Request, inbound bool) (err error) {
	c.Describe(s, native, request, inbound)
	c.Entry, err = g.Entry(ctx, resource, chain.Lazy(&c.source))
	return err
}

// Describe gives the call the attributes of a request.
func (c *Call[R]) Describe(s *Settings[R], native R, request Request, inbound bool) {
	c.settings, c.native, c.request, c.inbound, c.source = s, native, request, inbound, c
}

// Excuse notes that the answer is to a block further in, so neither a failure nor a success.
func (c *Call[R]) Excuse() {
	c.Fail(entry.ErrBlocked)
	c.excused = true
}

// Excused reports whether [Call.Excuse] was called.
func (c *Call[R]) Excused() bool { return c.excused }

// Detach drops the request of a call that outlasts it. The call then has no attributes.
func (c *Call[R]) Detach() { *c = Call[R]{Entry: c.Entry, source: c} }

// Attr implements [chain.Source].
func (c *Call[R]) Attr(name string) string {
	if c.settings == nil {
		return ""
	}
	if value := c.settings.attrs[name]; value != nil {
		return value(c.native)
	}
	if name == "direction" && c.inbound {
		return "inbound"
	}
	return attribute(c.request, name, c.settings.trusted)
}
