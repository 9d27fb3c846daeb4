package pattern

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	list := CompileAddresses([]string{"10.1.2.3/8", "10.0.0.0/24", "2001:DB8:0::1", "::ffff:192.0.2.0/120", "fe80::1%a", "172.16.*"})
	for s, want := range map[string]bool{
		"10.255.0.1": true, "::ffff:10.0.0.1": true, "2001:0db8::0001": true, "192.0.2.9": true, "fe80::1%b": true, "172.16.0.1": true,
		"11.0.0.0": false, "9.255.255.255": false, "2001:db8::2": false, "::10.0.0.1": false, "10.0.0.0/8": false, "": false,
	} {
		if list.Match(s) != want {
			t.Errorf("%q: want %v", s, want)
		}
	}
}

func TestCheckAddress(t *testing.T) {
	for p, valid := range map[string]bool{
		"10.0.0.0/8": true, "::/0": true, "10.*": true, "2001:db8:*": true, "regex:10[.]0/?": true, "unix": true,
		"10.0.0.0/33": false, "10.0.0/8": false, "10.*/8": false, "10.0.0.256": false, "010.0.0.1": false,
		"10.0.0.1:80": false, "10.0.0.1-10.0.0.9": false, "10.*, 11.*": false, "regex:(": false,
	} {
		if err := new(Checker).CheckAddress(p); (err == nil) != valid {
			t.Errorf("%q: got %v", p, err)
		}
	}
}

func TestAddressSyntaxAgreesWithNetip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"1:", "1:", "aB:", "0:0:0:", ":", "::", "1", "0", "255", "256", "fffff", ".", "1.2.", "1.2.3.4", "g"}
	for range 200_000 {
		var b strings.Builder
		for range 1 + rng.IntN(7) {
			b.WriteString(pieces[rng.IntN(len(pieces))])
		}
		s := b.String()
		if _, err := netip.ParseAddr(s); (isIPv4(s) || isIPv6(s)) != (err == nil) {
			t.Fatalf("%q: netip says %v", s, err)
		}
	}
}

func TestRangesAgreeWithTheModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	address := func() netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(rng.Uint32())}) }
	for range 200 {
		var prefixes []netip.Prefix
		var patterns []string
		for range 12 {
			p := netip.PrefixFrom(address(), 26+rng.IntN(7))
			prefixes, patterns = append(prefixes, p), append(patterns, p.String())
		}
		list := CompileAddresses(patterns)
		for range 50 {
			a := address()
			if want := slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(a) }); list.Match(a.String()) != want {
				t.Fatalf("%v in %v: want %v", a, patterns, want)
			}
		}
	}
}
