package rules

import (
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

const (
	// addressAttribute takes CIDR ranges, and its addresses compare by value.
	addressAttribute = "ip"
	// headerPrefix starts the attribute names in which case does not matter.
	headerPrefix = "header."
)

// A Match is a condition on the attributes of a call. It maps an attribute's
// name to patterns, and holds if each attribute matches one of its patterns. A
// missing attribute matches nothing.
//
// In a pattern, * stands for any run of characters and \* for a star, and
// "regex:EXPR" must match the whole value. The attribute "ip" also takes CIDR
// ranges.
type Match map[string][]string

// canonical returns a deep copy of m in canonical form, which is the same for all equal conditions.
func (m Match) canonical() Match {
	if len(m) == 0 {
		return nil
	}
	c := make(Match, len(m))
	for attribute, patterns := range m {
		c[canonicalAttribute(attribute)] = canonicalList(patterns, func(p string) string { return canonicalValue(attribute, p) })
	}
	return c
}

func canonicalAttribute(name string) string {
	if len(name) >= len(headerPrefix) && strings.EqualFold(name[:len(headerPrefix)], headerPrefix) {
		return strings.ToLower(name)
	}
	return name
}

func canonicalValue(attribute, value string) string {
	if attribute == addressAttribute {
		return pattern.CanonicalAddress(value)
	}
	return value
}

// canonicalList returns a copy of list that is respelled, sorted and without repeats.
func canonicalList(list []string, respell func(string) string) []string {
	if len(list) == 0 {
		return nil
	}
	c := make([]string, len(list))
	for i, s := range list {
		c[i] = respell(s)
	}
	slices.Sort(c)
	return slices.Compact(c)
}

func verbatim(s string) string { return s }
