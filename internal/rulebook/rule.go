package rulebook

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spillway-go/spillway/internal/route"
	"github.com/spillway-go/spillway/internal/scope"
	"github.com/spillway-go/spillway/rules"
)

// A Rule is a valid rule of any kind, with its defaults filled in. It is never
// modified.
type Rule struct {
	// Source and Document say where the rule came from.
	Source, Document string
	// GivenName is the name written in the rule, if any.
	GivenName string
	// Exactly one of these is set.
	Flow     *rules.Flow
	Degrade  *rules.Degrade
	Access   *rules.Access
	System   *rules.System
	Priority *rules.Priority

	text      string // its description, with no private value
	where     string // the start of that: its resources
	content   string // the rest, with the values: equal for rules that mean the same
	shape     shape
	resources []scope.Pattern
	wide      bool // its state is not simply that of each resource that it names
}

// A kind is the sort of step that a rule needs. They are in chain order.
type kind uint8

const (
	kindPriority kind = iota
	kindAccess
	kindSystem
	kindSwitch
	kindBreaker
	kindConcurrency
	kindRate
)

// A shape is what must stay the same for a rule's state to keep its meaning.
type shape struct {
	kind      kind
	shared    bool
	period    time.Duration
	algorithm rules.Algorithm
	per       string
	relate    string
}

// terms are the fields that several kinds of rule have.
type terms struct {
	resource                   string
	resources, per             []string
	when, unless               rules.Match
	showKeys, isDefault, isDry bool
}

func (r *Rule) terms() terms {
	switch {
	case r.Flow != nil:
		f := r.Flow
		return terms{f.Resource, f.Resources, f.Per, f.When, f.Unless, f.ShowKeys, f.Default, f.DryRun}
	case r.Degrade != nil:
		d := r.Degrade
		return terms{d.Resource, d.Resources, d.Per, d.When, d.Unless, d.ShowKeys, d.Default, d.DryRun}
	case r.Access != nil:
		a := r.Access
		return terms{a.Resource, a.Resources, nil, a.When, a.Unless, a.ShowKeys, false, a.DryRun}
	case r.System != nil:
		s := r.System
		return terms{s.Resource, s.Resources, nil, s.When, s.Unless, s.ShowKeys, false, s.DryRun}
	default:
		p := r.Priority
		return terms{p.Resource, p.Resources, nil, p.When, p.Unless, p.ShowKeys, false, false}
	}
}

// Resource returns the rule's resources as text.
func (r *Rule) Resource() string { return r.where }

// Resources returns the rule's resources, compiled.
func (r *Rule) Resources() *scope.Resources { return scope.NewResources(r.resources) }

// Label returns the rule's given name, or else what it says.
func (r *Rule) Label() string { return cmp.Or(r.GivenName, r.text) }

// isForInbound reports whether r names no resource, and so matches every inbound call.
func (r *Rule) isForInbound() bool {
	return r.System != nil && r.System.Resource == "" && len(r.System.Resources) == 0
}

// written returns the rule's resource patterns as it has them.
func (r *Rule) written() []string {
	if r.isForInbound() {
		return []string{"*"}
	}
	t := r.terms()
	if len(t.resources) > 0 {
		return t.resources
	}
	return []string{t.resource}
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
	return a == b || a.where == b.where && a.content == b.content && a.GivenName == b.GivenName
}

// compare orders rules as a chain does. Only what they say counts, so moving a rule
// within a document changes nothing.
func compare(a, b *Rule) int {
	rankA, rankB := a.rank(), b.rank()
	if order := slices.Compare(rankA[:], rankB[:]); order != 0 {
		return order
	}
	return cmp.Or(
		strings.Compare(a.content, b.content),
		strings.Compare(a.where, b.where),
		strings.Compare(a.GivenName, b.GivenName),
		strings.Compare(a.Source, b.Source),
		strings.Compare(a.Document, b.Document),
	)
}

// rank puts first access and system rules, then those that are switched off, breakers, and
// flow rules from the smallest up. So a call that can never pass is told so by the
// first flow rule, and a flood seldom takes permits only to give them back.
func (r *Rule) rank() [5]float64 {
	if f := r.Flow; f != nil {
		return [...]float64{float64(kindRate), heaviest(f), float64(r.shape.period), f.Limit.Permits(), 0}
	}
	if d := r.Degrade; d != nil {
		stage := kindBreaker
		if d.SwitchedOff {
			stage = kindSwitch
		}
		return [...]float64{float64(stage), d.ErrorRatio, float64(d.ErrorCount), float64(d.ConsecutiveErrors), d.SlowRatio}
	}
	return [5]float64{float64(r.shape.kind)}
}

// heaviest returns the greatest weight that a flow rule can admit at once.
func heaviest(f *rules.Flow) float64 {
	burst, _ := f.Limit.Burst()
	switch permits := f.Limit.Permits(); {
	case permits > 0 && (f.CountsCalls || f.Algorithm == rules.LeakyBucket):
		return math.Inf(1)
	case permits > 0 && f.Algorithm == rules.TokenBucket:
		return math.Floor(burst)
	default:
		return math.Ceil(permits)
	}
}
