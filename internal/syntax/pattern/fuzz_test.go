package pattern_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

func FuzzMatch(f *testing.F) {
	f.Add(`a*b\*c*`, "axb*c")
	f.Add(`regex:(?i)v[0-9]+|\Qa.`, "V12")
	f.Add("aregex:b?", "a")
	f.Fuzz(func(t *testing.T, p, name string) {
		if pattern.Check(p) != nil {
			return
		}
		var index pattern.Index[bool]
		index.Add([]string{p}, true)
		listed, indexed := pattern.Compile([]string{p}).Match(name), len(index.Matching(name, nil)) > 0
		if listed != indexed {
			t.Errorf("a list says %t and an index %t", listed, indexed)
		}
		if keyword := p[:min(len(p), len("regex:"))]; strings.EqualFold(keyword, "regex:") {
			p = "regex:" + p[len(keyword):]
		} else if strings.Count(p, "*") > 4 || len(name) > 40 {
			return // the model would take too long
		}
		if want := naive(p, name); listed != want {
			t.Errorf("got %t, want %t", listed, want)
		}
	})
}

func FuzzAddress(f *testing.F) {
	f.Add("10.0.0.0/8", "::ffff:10.1.2.3")
	f.Add("2001:DB8::1", "2001:db8:0::1%eth0")
	f.Fuzz(func(t *testing.T, p, address string) {
		if new(pattern.Checker).CheckAddress(p) != nil {
			return
		}
		canonical := pattern.CanonicalAddress(p)
		if err := new(pattern.Checker).CheckAddress(canonical); err != nil || pattern.CanonicalAddress(canonical) != canonical {
			t.Fatalf("%q is not canonical: %v", canonical, err)
		}
		got := pattern.CompileAddresses([]string{p}).Match(address)
		r, notRange := netip.ParsePrefix(canonical)
		addr, notAddress := netip.ParseAddr(address)
		if want := r.Contains(addr.Unmap().WithZone("")); notRange == nil && notAddress == nil && got != want {
			t.Errorf("got %t, want %t", got, want)
		}
	})
}
