package rulebook

import (
	"maps"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/route"
	"github.com/spillway-go/spillway/internal/scope"
	"github.com/spillway-go/spillway/rules"
)

// FromSet copies the rules out of a valid set. A reload leaves most rules as they
// were, so flow and degrade rules are taken over from the document's last version,
// which may be nil, where that is easy to tell.
func FromSet(source, document string, set rules.Set, last []*Rule) []*Rule {
	r := reader{source: source, document: document, last: last, list: make([]*Rule, 0, len(set.Flow)+len(set.Degrade)+len(set.Access)+len(set.System)+len(set.Priority))}
	for i := range set.Flow {
		if f := set.Flow[i].WithDefaults(); !r.reuse(func(old *Rule) bool { return old.Flow != nil && sameFlow(old.Flow, &f) }) {
			r.addFlow(f)
		}
	}
	for i := range set.Degrade {
		if d := set.Degrade[i].WithDefaults(); !r.reuse(func(old *Rule) bool { return old.Degrade != nil && sameDegrade(old.Degrade, &d) }) {
			r.addDegrade(d)
		}
	}
	for _, a := range set.Access {
		a = a.WithDefaults()
		shown := a
		shown.ShowKeys = true
		r.add(&Rule{Access: &a, GivenName: a.Name, shape: shape{kind: kindAccess}}, a.String(), shown.String)
	}
	for _, s := range set.System {
		s = s.WithDefaults()
		shown := s
		shown.ShowKeys = true
		r.add(&Rule{System: &s, GivenName: s.Name, shape: shape{kind: kindSystem, shared: true}}, s.String(), shown.String)
	}
	for _, p := range set.Priority {
		p = p.WithDefaults()
		shown := p
		shown.ShowKeys = true
		r.add(&Rule{Priority: &p, GivenName: p.Name, shape: shape{kind: kindPriority}}, p.String(), shown.String)
	}
	return r.list
}

type reader struct {
	source, document string

	list []*Rule
	last []*Rule // those that have not been passed yet
}

// lookAhead is how many rules may have been removed in a row before the rest of a
// document is no longer recognized.
const lookAhead = 8

func (r *reader) reuse(same func(old *Rule) bool) bool {
	i := slices.IndexFunc(r.last[:min(len(r.last), lookAhead)], same)
	if i >= 0 {
		r.list, r.last = append(r.list, r.last[i]), r.last[i+1:]
	}
	return i >= 0
}

func (r *reader) addFlow(f rules.Flow) {
	s := shape{kind: kindConcurrency, shared: f.Shared || f.Relate != ""}
	if f.Limit.Grade() == rules.GradeRate {
		s.kind, s.period, s.algorithm = kindRate, f.Limit.Period(), f.Algorithm
	}
	s.relate = route.Key(scope.ReadPattern(f.Relate).Name)
	r.add(&Rule{Flow: &f, GivenName: f.Name, shape: s}, f.String(), func() string {
		shown := f
		shown.ShowKeys = true
		return shown.String()
	})
}

func (r *reader) addDegrade(d rules.Degrade) {
	s := shape{kind: kindSwitch, shared: d.Shared}
	if d.HasTrigger() {
		s.kind = kindBreaker
	}
	r.add(&Rule{Degrade: &d, GivenName: d.Name, shape: s}, d.String(), func() string {
		shown := d
		shown.ShowKeys = true
		return shown.String()
	})
}

// add completes a rule from its description. reveal gives that with no value hidden.
func (r *reader) add(rule *Rule, text string, reveal func() string) {
	t, colon := rule.terms(), strings.LastIndex(text, ": ")
	rule.Source, rule.Document = r.source, r.document
	rule.text, rule.where, rule.content = text, text[:colon], text[colon:]
	hasValues := len(t.when)+len(t.unless) > 0 || rule.Access != nil || rule.Flow != nil && len(rule.Flow.Overrides) > 0
	if hasValues && !t.showKeys {
		rule.content += reveal()[colon:]
	}
	rule.shape.per = strings.Join(t.per, "\n")
	rule.wide = rule.shape.shared
	for _, written := range rule.written() {
		p := scope.ReadPattern(written)
		rule.resources = append(rule.resources, p)
		rule.wide = rule.wide || p.Name == ""
	}
	r.list = append(r.list, rule)
}

func sameFlow(a, b *rules.Flow) bool {
	return a.Resource == b.Resource && a.Limit == b.Limit && a.Name == b.Name && a.Algorithm == b.Algorithm &&
		a.ShowKeys == b.ShowKeys && a.Shared == b.Shared && a.Default == b.Default && a.MaxKeys == b.MaxKeys &&
		a.DryRun == b.DryRun && a.CountsCalls == b.CountsCalls && a.Wait == b.Wait && a.Queue == b.Queue &&
		a.Reserve == b.Reserve && a.WarmUp == b.WarmUp && a.ColdFactor == b.ColdFactor && a.Relate == b.Relate &&
		a.Cluster == b.Cluster && a.OnStoreError == b.OnStoreError && a.LocalRate == b.LocalRate &&
		slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Per, b.Per) && maps.Equal(a.Overrides, b.Overrides) &&
		sameMatch(a.When, b.When) && sameMatch(a.Unless, b.Unless)
}

func sameDegrade(a, b *rules.Degrade) bool {
	return a.Resource == b.Resource && a.Name == b.Name && a.ShowKeys == b.ShowKeys && a.Shared == b.Shared &&
		a.Default == b.Default && a.MaxKeys == b.MaxKeys && a.DryRun == b.DryRun && a.SwitchedOff == b.SwitchedOff &&
		a.ErrorRatio == b.ErrorRatio && a.ErrorCount == b.ErrorCount && a.ConsecutiveErrors == b.ConsecutiveErrors &&
		a.SlowRatio == b.SlowRatio && a.SlowAfter == b.SlowAfter && a.Window == b.Window && a.MinCalls == b.MinCalls &&
		a.OpenFor == b.OpenFor && a.MaxOpenFor == b.MaxOpenFor && a.Probes == b.Probes && a.ProbeTimeout == b.ProbeTimeout &&
		slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Per, b.Per) &&
		sameMatch(a.When, b.When) && sameMatch(a.Unless, b.Unless)
}

func sameMatch(a, b rules.Match) bool {
	return len(a)+len(b) == 0 || maps.EqualFunc(a, b, slices.Equal)
}
