// Package scope decides by a call's attributes whether a rule applies to it, and
// under which key it counts.
package scope

import (
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/rules"
)

// addressAttribute holds IP addresses, which have many spellings.
const addressAttribute = "ip"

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

// foldOf returns how to fold the letter case of an attribute in which that makes no
// difference, and otherwise nil. Each is folded to the case that requests have it in.
func foldOf(attribute string) func(string) string {
	switch attribute {
	case "method":
		return strings.ToUpper
	case "host":
		return strings.ToLower
	}
	return nil
}

const pathAttribute = "path"

// hasReadings reports whether servers may disagree on an attribute of a request.
func hasReadings(attribute string) bool {
	return attribute == pathAttribute || strings.HasPrefix(attribute, paramPrefix) || strings.HasPrefix(attribute, "query.")
}

// A clause is one attribute of a [rules.Match], compiled.
type clause struct {
	attribute   string
	resources   *Resources
	patterns    *pattern.List
	fold        func(string) string // see foldOf
	hasReadings bool
	anyCase     *pattern.List // of a path, which only some servers match in any letter case
}

func newClause(attribute string, patterns []string, resources *Resources) clause {
	cl := clause{attribute: attribute, resources: resources, fold: foldOf(attribute), hasReadings: hasReadings(attribute)}
	switch {
	case attribute == addressAttribute:
		cl.patterns = pattern.CompileAddresses(patterns)
	case attribute == pathAttribute:
		patterns = withoutFinalSlashes(patterns)
		cl.patterns, cl.anyCase = pattern.Compile(patterns), pattern.Compile(folded(patterns, strings.ToLower))
	case cl.fold != nil:
		cl.patterns = pattern.Compile(folded(patterns, cl.fold))
	default:
		cl.patterns = pattern.Compile(patterns)
	}
	return cl
}

func folded(patterns []string, toCase func(string) string) []string {
	all := make([]string, len(patterns))
	for i, p := range patterns {
		all[i] = pattern.Fold(p, toCase)
	}
	return all
}

// withoutFinalSlashes adds /docs to /docs/, since a request for the latter reads as both.
func withoutFinalSlashes(patterns []string) []string {
	all := slices.Clone(patterns)
	for _, p := range patterns {
		if trimmed, ok := strings.CutSuffix(p, "/"); ok && strings.HasPrefix(trimmed, "/") {
			all = append(all, trimmed)
		}
	}
	return all
}

// matches reports whether a value matches as it is. A missing one matches nothing.
func (cl *clause) matches(value string) bool {
	if cl.fold != nil {
		value = cl.fold(value)
	}
	return value != "" && cl.patterns.Match(value)
}

func (cl *clause) readings(c *chain.Call) []string {
	if !cl.hasReadings {
		return nil
	}
	return c.Readings(cl.resources.attribute(c, cl.attribute))
}

// mayHold reports whether the attribute matches as some server would read it.
func (cl *clause) mayHold(c *chain.Call) bool {
	matches := func(value string) bool {
		return cl.matches(value) || cl.anyCase != nil && value != "" && c.IsRequest() && cl.anyCase.Match(strings.ToLower(value))
	}
	return matches(cl.resources.value(c, cl.attribute)) || slices.ContainsFunc(cl.readings(c), matches)
}

// mustHold reports whether the attribute matches as every server would read it.
func (cl *clause) mustHold(c *chain.Call) bool {
	differs := func(value string) bool { return !cl.matches(value) }
	return cl.matches(cl.resources.value(c, cl.attribute)) && !slices.ContainsFunc(cl.readings(c), differs)
}

// A match is a compiled [rules.Match]. It holds if each of its clauses does.
type match []clause

func compile(m rules.Match, resources *Resources) (compiled match) {
	for attribute, patterns := range m {
		compiled = append(compiled, newClause(attribute, patterns, resources))
	}
	return compiled
}

func (m match) mayHold(c *chain.Call) bool {
	for i := range m {
		if !m[i].mayHold(c) {
			return false
		}
	}
	return true
}

func (m match) mustHold(c *chain.Call) bool {
	for i := range m {
		if !m[i].mustHold(c) {
			return false
		}
	}
	return true
}

// A Condition is a rule's when and unless.
//
// Servers disagree on which handler /admin/../public belongs to, and the caller chooses the
// spelling. So a rule holds a call back if it [Condition.MayHold], and does it a favor only
// if it [Condition.MustHold].
type Condition struct {
	when, unless match
}

// NewCondition compiles two valid maps. It returns nil if both are empty. The resources may be nil.
func NewCondition(when, unless rules.Match, resources *Resources) *Condition {
	if len(when)+len(unless) == 0 {
		return nil
	}
	return &Condition{compile(when, resources), compile(unless, resources)}
}

// MayHold reports whether some reading of a call meets the condition. All meet a nil one.
func (cond *Condition) MayHold(c *chain.Call) bool {
	return cond == nil || cond.when.mayHold(c) && (cond.unless == nil || !cond.unless.mustHold(c))
}

// MustHold reports whether every reading does.
func (cond *Condition) MustHold(c *chain.Call) bool {
	return cond == nil || cond.when.mustHold(c) && (cond.unless == nil || !cond.unless.mayHold(c))
}
