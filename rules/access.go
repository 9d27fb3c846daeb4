package rules

import "slices"

// An Access rule blocks calls by their attributes. It has exactly one of Allow
// and Deny.
type Access struct {
	// Name is shown in errors and must be unique in a Guard. If it is empty,
	// the rule is named by [Access.String].
	Name string
	// Resource is the name that calls give to Entry, or a pattern as in a [Match].
	Resource string
	// Resources takes the place of Resource for a rule that has several.
	Resources []string
	// When, if set, applies the rule only to the calls that match it.
	When Match
	// Unless, if set, exempts the calls that match it.
	Unless Match
	// ShowKeys shows the rule's attribute values, which may be secrets, in errors, logs and status.
	ShowKeys bool
	// DryRun counts what the rule would have blocked, and holds nothing back.
	DryRun bool

	// Allow blocks the calls that do not match it.
	Allow Match
	// Deny blocks the calls that match it.
	Deny Match
}

// WithDefaults returns a deep copy of a in the canonical form of [Flow.WithDefaults].
func (a Access) WithDefaults() Access {
	a.scope().canonicalize()
	a.Allow, a.Deny = a.Allow.canonical(), a.Deny.canonical()
	return a
}

// String says what the rule does, leaving out its name, as in "admin: allow ip".
// It hides attribute values, and tells rules apart, as [Flow.String] does.
func (a Access) String() string { return accessSection.line(new(a.WithDefaults())) }

// Describe implements [Rule].
func (a *Access) Describe() Description { return accessSection.describe(new(a.WithDefaults())) }

// Common implements [Rule].
func (a *Access) Common() Common { return a.scope().common(accessSection.key) }

func (*Access) section() section { return accessSection }

func (a *Access) scope() scope {
	return scope{&a.Name, &a.Resource, &a.Resources, &a.When, &a.Unless, &a.ShowKeys, &a.DryRun}
}

var accessSection = newTable(table[Access]{
	key:        "access",
	rules:      func(s *Set) *[]Access { return &s.Access },
	scope:      (*Access).scope,
	crossCheck: func(_ *Access, d *draft) { checkOneGrade(d, "list of callers") },
	fields: slices.Concat(
		[]field[Access]{
			matchField("allow", grade, func(a *Access) *Match { return &a.Allow }, "Blocks the calls that do not match."),
			matchField("deny", grade, func(a *Access) *Match { return &a.Deny }, "Blocks the calls that match."),
		},
		conditionFields((*Access).scope),
		[]field[Access]{dryRunField(func(a *Access) *bool { return &a.DryRun })},
	),
	inapplicable: stateless(),
})
