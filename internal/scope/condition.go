// Package scope decides by a call's attributes whether a rule applies to it, and
// under which key it counts.
package scope

import (
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/pattern"
	"github.com/spillway-go/spillway/rules"
)

// addressAttribute holds IP addresses, which have many spellings.
const addressAttribute = "ip"

// RawPath is the attribute that has a request's path as it was sent. No rule can name it.
const RawPath = " path"

// valueOf returns an attribute of a call. An address loses its port: as it comes from a
// connection, it would slip past every range and be a new key each time.
func valueOf(c *chain.Call, attribute string) string {
	if attribute != addressAttribute {
		return c.Attr(attribute)
	}
	return WithoutPort(c.Attr(attribute))
}

// WithoutPort returns a host or an address with no port and no brackets.
func WithoutPort(address string) string {
	if inner, ok := strings.CutPrefix(address, "["); ok {
		address, _, _ = strings.Cut(inner, "]")
	} else if host, port, _ := strings.Cut(address, ":"); host != "" && !strings.Contains(port, ":") {
		address = host
	}
	return address
}

// A Match is a compiled [rules.Match].
type Match []clause

type clause struct {
	attribute string
	patterns  *pattern.List
	optional  bool // it holds for a call that lacks the attribute
}

// Compile returns a valid map in compiled form.
func Compile(m rules.Match) (compiled Match) {
	for attribute, patterns := range m {
		compile := pattern.Compile
		if attribute == addressAttribute {
			compile = pattern.CompileAddresses
		}
		compiled = append(compiled, clause{attribute: attribute, patterns: compile(patterns)})
	}
	return compiled
}

// Holds reports whether each attribute of m matches. A missing one matches nothing.
func (m Match) Holds(c *chain.Call) bool {
	for _, clause := range m {
		if value := valueOf(c, clause.attribute); value == "" && !clause.optional || value != "" && !clause.patterns.Match(value) {
			return false
		}
	}
	return true
}

// Condition returns the test of a rule's when and unless, or nil if it has neither.
func Condition(when, unless rules.Match) func(*chain.Call) bool {
	if len(when)+len(unless) == 0 {
		return nil
	}
	wanted, exempt := Compile(when), Compile(unless)
	// Servers disagree on which handler /admin/../public belongs to. So a path exempts a call
	// only if it does so both as it was sent and once it is cleaned.
	if i := slices.IndexFunc(exempt, func(c clause) bool { return c.attribute == "path" }); i >= 0 {
		exempt = append(exempt, clause{attribute: RawPath, patterns: exempt[i].patterns, optional: true})
	}
	return func(c *chain.Call) bool { return wanted.Holds(c) && (exempt == nil || !exempt.Holds(c)) }
}
