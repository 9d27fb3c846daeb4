package scope

import (
	"hash/maphash"
	"math/bits"
	"net/netip"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// Keys makes the keys of one rule. The nil Keys has one key for each resource, as one
// with no attributes has.
type Keys struct {
	// Per are the rule's attributes, in canonical form.
	Per []string
	// Resources are the rule's. They may be nil.
	Resources *Resources
	// Shared leaves the resource out of the key.
	Shared bool
	// Seed is the Guard's.
	Seed maphash.Seed
	// NetworkBits is how much of an IPv6 address names a client.
	NetworkBits int
	// VirtualTime is set in a replay; see [keyed.Table.UseVirtualTime].
	VirtualTime bool
	// Absence counts the calls that lack an attribute.
	Absence *Absence
	// OnAbsent is told of an attribute that none of the first calls has had.
	OnAbsent func(c *chain.Call, attribute string)

	apart map[uint64]uint64 // the variant of each group; see SetApart
}

// SetApart gives a value of the rule's only attribute a group of its own, and
// returns it. Its states keep their keys only while the variant stays the same;
// other values have variant 0. It must come before any call.
func (k *Keys) SetApart(value string, variant uint64) (group uint64) {
	if k.apart == nil {
		k.apart = make(map[uint64]uint64)
	}
	group, _ = k.hash(k.Per[0], value)
	k.apart[group] = variant
	return group
}

// Of returns a call's key. It may run the program's code, so no lock may be held.
func (k *Keys) Of(c *chain.Call) keyed.Key {
	if k == nil {
		return keyed.Key{Hash: c.ResourceHash()}
	}
	var key keyed.Key
	if !k.Shared {
		key.Hash = k.Resources.hash(c)
	}
	if len(k.Per) == 0 {
		return key
	}
	var present uint32
	for i, attribute := range k.Per {
		value := k.Resources.value(c, attribute)
		if value == "" {
			value = k.preflight(c)
		}
		if value != "" {
			present |= 1 << i
		}
		exact, hash := k.hash(attribute, value)
		if k.apart != nil {
			if variant, ok := k.apart[exact]; ok {
				key.Hash, key.Group, hash = key.Hash+variant, exact, exact
			}
		}
		key.Hash = mix(key.Hash, hash)
	}

	if all := uint32(1)<<len(k.Per) - 1; present&k.Absence.seen.Load() != all && !c.SeenBefore() {
		for absent := k.Absence.note(c.Stripe(), present, all); absent != 0; absent &= absent - 1 {
			k.OnAbsent(c, k.Per[bits.TrailingZeros32(absent)])
		}
	}
	return key
}

// preflight returns what stands in for an attribute that a CORS preflight lacks, or "" for
// any other call. Browsers send no credentials with one, and all users' preflights must not
// share an allowance, so each client has its own. No header can hold the same text.
func (k *Keys) preflight(c *chain.Call) string {
	if c.Attr(chain.Preflight) == "" {
		return ""
	}
	client := valueOf(c, addressAttribute)
	if addr, ok := parseColonAddress(addressAttribute, client); ok && addr.Is4() {
		client = addr.String()
	} else if ok {
		client = k.network(addr).String()
	}
	return " preflight from " + client
}

// HasAttributes reports whether keys go by more than the resource.
func (k *Keys) HasAttributes() bool { return k != nil && len(k.Per) > 0 }

// Resource returns the name under which the rule counts a call's resource in a store.
func (k *Keys) Resource(c *chain.Call) string {
	if k == nil {
		return c.Resource()
	}
	return k.Resources.Name(c.Resource(), c.Routes())
}

// Variant returns the variant that a key's value was set apart with, or 0.
func (k *Keys) Variant(key keyed.Key) uint64 { return k.apart[key.Group] }

// Value returns the part that an attribute has in a call's key, in its one spelling.
func (k *Keys) Value(c *chain.Call, attribute string) string {
	value := k.Resources.value(c, attribute)
	if value == "" {
		return k.preflight(c)
	}
	addr, ok := parseColonAddress(attribute, value)
	if !ok {
		return value
	}
	exact, _ := k.hash(attribute, value)
	if _, apart := k.apart[exact]; addr.Is4() || apart {
		return addr.String()
	}
	return k.network(addr).String()
}

// Text returns a call's key for people to read.
func (k *Keys) Text(c *chain.Call) string {
	if len(k.Per) == 1 {
		return k.Value(c, k.Per[0])
	}
	values := make([]string, len(k.Per))
	for i, attribute := range k.Per {
		values[i] = k.Value(c, attribute)
	}
	return strings.Join(values, ",")
}

// hash returns the hash of a value, and that of the client which it stands for.
// They differ only for an IPv6 address.
func (k *Keys) hash(attribute, value string) (exact, client uint64) {
	addr, ok := parseColonAddress(attribute, value)
	switch {
	case !ok:
		exact = maphash.String(k.Seed, value)
	case addr.Is4():
		exact = maphash.Bytes(k.Seed, addr.AppendTo(make([]byte, 0, len("255.255.255.255"))))
	default:
		return maphash.Comparable(k.Seed, addr.As16()), ^maphash.Comparable(k.Seed, k.network(addr).Addr().As16())
	}
	return exact, exact
}

// parseColonAddress returns the address in a value that has IPv6's notation. That
// of IPv4 has only one spelling, and needs no parsing.
func parseColonAddress(attribute, value string) (netip.Addr, bool) {
	if attribute != addressAttribute || !strings.Contains(value, ":") {
		return netip.Addr{}, false
	}
	value, _, _ = strings.Cut(value, "%")
	addr, err := netip.ParseAddr(value)
	return addr.Unmap(), err == nil
}

func (k *Keys) network(addr netip.Addr) netip.Prefix {
	return netip.PrefixFrom(addr, k.NetworkBits).Masked()
}

// mix adds a hash to those before it, so that their order counts.
func mix(before, hash uint64) uint64 {
	const golden = 0x9E3779B97F4A7C15
	return bits.RotateLeft64(before, 29)*golden + hash
}
