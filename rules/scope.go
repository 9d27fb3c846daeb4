package rules

import (
	"slices"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

const defaultMaxKeys = 1_000_000

// A scope points at the fields that every kind of rule has. They are not an
// embedded struct, which composite literals would have to spell out.
type scope struct {
	name, resource *string
	resources      *[]string
	when, unless   *Match
	showKeys       *bool
	dryRun         *bool // nil if the kind has none
}

// A keying points at the fields of the kinds of rule that keep state.
type keying struct {
	shared, isDefault *bool
	per               *[]string
	maxKeys           *int
}

// canonicalize replaces the lists and maps with copies in canonical form.
func (s scope) canonicalize() {
	*s.resources = canonicalList(*s.resources, verbatim)
	if len(*s.resources) == 1 && *s.resource == "" {
		*s.resource = (*s.resources)[0]
		*s.resources = nil
	}
	*s.when, *s.unless = s.when.canonical(), s.unless.canonical()
}

// canonicalize does the same for the rule with scope s, and fills in the defaults.
func (k keying) canonicalize(s scope) {
	*k.per = canonicalList(*k.per, canonicalAttribute)
	if *k.maxKeys == 0 && k.isOpenEnded(s) {
		*k.maxKeys = defaultMaxKeys
	}
}

// isOpenEnded reports whether callers decide how many states the rule has.
func (k keying) isOpenEnded(s scope) bool {
	return len(*k.per) > 0 || !*k.shared && (pattern.MatchesMany(*s.resource) || slices.ContainsFunc(*s.resources, pattern.MatchesMany))
}

// omitDefaults clears a bound that is the default, or is on a single state.
func (k keying) omitDefaults(s scope) {
	if *k.maxKeys == defaultMaxKeys || !k.isOpenEnded(s) && (*k.shared || len(*s.resources) == 0) {
		*k.maxKeys = 0
	}
}
