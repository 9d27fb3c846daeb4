package rulebook

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spillway-go/spillway/internal/pattern"
	"github.com/spillway-go/spillway/rules"
)

// A Rule is a valid rule of any kind, with its defaults filled in. It is never
// modified.
type Rule struct {
	// Source and Document say where the rule came from.
	Source, Document string
	// Resource is the name that it applies to.
	Resource string
	// GivenName is the name written in the rule, if any.
	GivenName string
	// One of Flow and Degrade is set.
	Flow    *rules.Flow
	Degrade *rules.Degrade

	content string // equal for rules that mean the same
	shape   shape
}

// A kind is the sort of slot that a rule needs.
type kind uint8

const (
	kindSwitch kind = iota
	kindBreaker
	kindConcurrency
	kindRate
)

// A shape is what must stay the same for a rule's state to keep its meaning.
type shape struct {
	kind      kind
	period    time.Duration
	algorithm rules.Algorithm
}

// FromSet copies the rules out of a valid set.
func FromSet(source, document string, set rules.Set) []*Rule {
	list := make([]*Rule, 0, len(set.Flow)+len(set.Degrade))
	add := func(r *Rule, resource, name string) {
		r.Source, r.Document, r.GivenName = source, document, name
		r.Resource, _ = pattern.Literal(resource)
		list = append(list, r)
	}
	for _, f := range set.Flow {
		f = f.WithDefaults()
		s := shape{kind: kindConcurrency}
		if f.Limit.Grade() == rules.GradeRate {
			s = shape{kindRate, f.Limit.Period(), f.Algorithm}
		}
		add(&Rule{Flow: &f, content: f.String(), shape: s}, f.Resource, f.Name)
	}
	for _, d := range set.Degrade {
		d = d.WithDefaults()
		s := shape{kind: kindSwitch}
		if d.HasTrigger() {
			s.kind = kindBreaker
		}
		add(&Rule{Degrade: &d, content: d.String(), shape: s}, d.Resource, d.Name)
	}
	return list
}

// equal reports whether two rules have the same fields.
func equal(a, b *Rule) bool {
	return reflect.DeepEqual(a.Flow, b.Flow) && reflect.DeepEqual(a.Degrade, b.Degrade)
}

// compare orders a resource's rules as its chain does. Only what they say counts,
// so moving a rule within a document changes nothing.
func compare(a, b *Rule) int {
	rankA, rankB := a.rank(), b.rank()
	return cmp.Or(
		slices.Compare(rankA[:], rankB[:]),
		strings.Compare(a.content, b.content),
		strings.Compare(a.GivenName, b.GivenName),
		strings.Compare(a.Source, b.Source),
		strings.Compare(a.Document, b.Document),
	)
}

// rank puts first the rules that are switched off, then breakers, then flow rules
// from the smallest up. So a call that can never pass is told so by the first
// flow rule, and a flood seldom takes permits only to give them back.
func (r *Rule) rank() [5]float64 {
	if d := r.Degrade; d != nil {
		stage := 1.0
		if d.SwitchedOff {
			stage = 0
		}
		return [...]float64{stage, d.ErrorRatio, float64(d.ErrorCount), float64(d.ConsecutiveErrors), d.SlowRatio}
	}
	return [...]float64{2, heaviest(r.Flow), float64(r.shape.period), r.Flow.Limit.Permits(), 0}
}

// heaviest returns the greatest weight that a flow rule can ever admit.
func heaviest(f *rules.Flow) float64 {
	burst, _ := f.Limit.Burst()
	switch permits := f.Limit.Permits(); {
	case permits > 0 && f.Algorithm == rules.TokenBucket:
		return math.Floor(burst)
	case permits > 0 && f.Algorithm == rules.LeakyBucket:
		return math.Inf(1)
	default:
		return math.Ceil(permits)
	}
}

// inert reports whether the rule is an off switch that is not in use.
func (r *Rule) inert() bool { return r.shape.kind == kindSwitch && !r.Degrade.SwitchedOff }
