package rulebook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/rules"
)

// A Rule is a valid rule of any kind, with its defaults filled in. It is never
// modified.
type Rule struct {
	// Source and Document say where the rule came from.
	Source, Document string
	// Written is the rule itself, Common the fields that it shares with other kinds, and Spec what
	// its kind says of it.
	Written rules.Rule
	Common  rules.Common
	Spec    kind.Spec

	kind      kind.Kind
	stage     int // the place of its kind in the list
	shape     shape
	identity  rules.Description // equal for rules that mean the same
	resources []scope.Pattern
	related   *scope.Pattern // nil unless its shape relates to a resource
	wide      bool           // its kind.State is not simply that of each resource that it names
}

// A shape is what must stay the same for a rule's state to keep its meaning.
type shape struct {
	kind.Shape
	Per, Relate string
}

// Resource returns the rule's resources as text.
func (r *Rule) Resource() string { return r.identity.Resources }

// Resources returns the rule's resources, compiled.
func (r *Rule) Resources() *scope.Resources { return scope.NewResources(r.resources) }

// Label returns the rule's given name, or else what it says.
func (r *Rule) Label() string {
	if r.Common.Name != "" {
		return r.Common.Name
	}
	return r.identity.String()
}

// isForInbound reports whether r names no resource, and so matches every inbound call.
func (r *Rule) isForInbound() bool { return len(r.Common.Resources) == 0 }

// written returns the rule's resource patterns as it has them.
func (r *Rule) written() []string {
	if r.isForInbound() {
		return []string{"*"}
	}
	return r.Common.Resources
}

// patterns returns the patterns to try on a resource's name and key.
func (r *Rule) patterns() (patterns []string) {
	for _, p := range r.resources {
		patterns = append(patterns, p.Matches...)
	}
	return patterns
}

// names returns the resources that the rule names exactly, each in one spelling.
func (r *Rule) names() []string {
	var names []string
	for _, p := range r.resources {
		if p.Name != "" {
			names = append(names, p.Name)
		}
	}
	if len(names) < 2 {
		return names
	}
	slices.SortStableFunc(names, func(a, b string) int { return strings.Compare(route.Key(a), route.Key(b)) })
	return slices.CompactFunc(names, func(a, b string) bool { return route.Key(a) == route.Key(b) })
}

// hasBarePath reports whether the rule names a path with no method.
func (r *Rule) hasBarePath() bool {
	return slices.ContainsFunc(r.resources, func(p scope.Pattern) bool { return p.Bare })
}

func equal(a, b *Rule) bool {
	return a == b || a.identity == b.identity && a.Common.Kind == b.Common.Kind && a.Common.Name == b.Common.Name
}

// compare orders rules as a chain does. Only what they say counts, so moving a rule
// within a document changes nothing.
func compare(a, b *Rule) int {
	if order := cmp.Or(cmp.Compare(a.stage, b.stage), slices.Compare(a.Spec.Rank[:], b.Spec.Rank[:])); order != 0 {
		return order
	}
	return cmp.Or(
		strings.Compare(a.identity.Terms, b.identity.Terms),
		strings.Compare(a.identity.Private, b.identity.Private),
		strings.Compare(a.identity.Resources, b.identity.Resources),
		strings.Compare(a.Common.Name, b.Common.Name),
		strings.Compare(a.Source, b.Source),
		strings.Compare(a.Document, b.Document),
	)
}
