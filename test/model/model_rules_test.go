package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spillway-go/spillway/rules"
)

var (
	modelResources = []string{"a1", "a2", "b1"}
	modelUsers     = []string{"ann", "bob", ""}

	// modelSpellings has ways to write each set of resources.
	modelSpellings = map[string][][]string{
		"a1":       {{"a1"}, {"a1"}, {"a1*"}, {"regex:a[1]"}},
		"a2":       {{"a2"}, {"a2"}, {"*2"}},
		"b1":       {{"b1"}, {"b1", "unused"}, {"b*"}},
		"a1 a2":    {{"a1", "a2"}, {"a*"}, {"a1", "*2"}},
		"a1 b1":    {{"a1", "b1"}, {"*1"}},
		"a2 b1":    {{"a2", "b1"}, {"a2", "b*"}},
		"a1 a2 b1": {{"a1", "a2", "b1"}, {"*"}, {"a*", "b*"}, {"regex:[ab][12]"}},
	}
)

// modelDice make the random choices of one run.
type modelDice struct{ *rand.Rand }

func (d modelDice) oneIn(n int) bool { return d.IntN(n) == 0 }

func modelPick[T any](d modelDice, from ...T) T { return from[d.IntN(len(from))] }

// A modelRule is one limit through all its versions. However they are written, its
// counts must carry over from each to the next.
type modelRule struct {
	base      rules.Flow // the fields that no reload changes
	period    time.Duration
	resources []string
	parts     []modelPart // the version in force
}

// A modelPart is what a document says of a rule for some of its resources.
type modelPart struct {
	rules.Flow
	resources []string
}

// modelRules returns rules that each differ from the others in what they count, so
// there is only one right way to pair their versions.
func modelRules(d modelDice) (all []*modelRule) {
	for n := 1 + d.IntN(4); len(all) < n; {
		r := &modelRule{base: rules.Flow{Shared: d.oneIn(4), DryRun: d.oneIn(10)}}
		r.base.Algorithm = modelPick(d, "", "", rules.SlidingWindow, rules.FixedWindow, rules.TokenBucket, rules.LeakyBucket)
		if r.base.Algorithm != "" {
			r.period = modelPick(d, 100*time.Millisecond, 250*time.Millisecond, time.Second)
		}
		if d.oneIn(2) {
			r.base.Per, r.base.MaxKeys = []string{"user"}, modelPick(d, 0, 0, 0, 1, 3)
		}
		if d.oneIn(3) {
			r.base.Name = fmt.Sprint("rule-", len(all))
		}
		r.resources = strings.Fields(modelPick(d, "a1", "a1 a2", "a1 b1", "a1 a2 b1", "a1 a2 b1"))
		if !slices.ContainsFunc(all, func(other *modelRule) bool { return other.owns(&r.base, r.period) }) {
			r.rewrite(d)
			all = append(all, r)
		}
	}
	return all
}

// owns reports whether f, with this period, counts what r does.
func (r *modelRule) owns(f *rules.Flow, period time.Duration) bool {
	return f.Algorithm == r.base.Algorithm && period == r.period && f.Shared == r.base.Shared && len(f.Per) == len(r.base.Per)
}

// rewrite makes a new version, which may split, merge and respell the resources.
func (r *modelRule) rewrite(d modelDice) {
	var sets [3][]string
	ways := modelPick(d, 1, 1, 2, 3)
	// The parts of a split share overflow states too, and a bucket has only one pace.
	isBucket := r.base.Algorithm == rules.TokenBucket || r.base.Algorithm == rules.LeakyBucket
	if r.base.Shared || isBucket && r.base.MaxKeys > 0 {
		ways = 1
	}
	for _, resource := range r.resources {
		i := d.IntN(ways)
		sets[i] = append(sets[i], resource)
	}

	r.parts = nil
	for _, set := range sets {
		if len(set) == 0 {
			continue
		}
		part := modelPart{r.base, set}
		part.Resources = modelPick(d, modelSpellings[strings.Join(set, " ")]...)
		if len(r.parts) > 0 {
			part.Name = ""
		}
		r.tune(d, &part.Flow)
		r.parts = append(r.parts, part)
	}
}

// retune makes a new version in which one part has other numbers.
func (r *modelRule) retune(d modelDice) { r.tune(d, &r.parts[d.IntN(len(r.parts))].Flow) }

func (r *modelRule) tune(d modelDice, f *rules.Flow) {
	f.Limit, f.CountsCalls = r.limit(d), d.oneIn(6)
	f.Reserve = modelPick(d, 0, 0, 0, 0, 0.25, 0.5)
	f.Wait = modelPick(d, 0, 0, 50*time.Millisecond, 300*time.Millisecond, 2*time.Second)
	f.Queue, f.WarmUp, f.Overrides = 0, 0, nil
	if f.Wait > 0 && d.oneIn(4) {
		f.Queue = 1 + d.IntN(3)
	}
	if (f.Algorithm == rules.SlidingWindow || f.Algorithm == rules.LeakyBucket) && d.oneIn(6) {
		f.WarmUp = time.Second
	}
	// An overflow state of a rate cannot follow a key whose override comes or goes.
	overrides := len(f.Per) > 0 && d.oneIn(3)
	if f.MaxKeys > 0 && f.Algorithm != "" {
		overrides = f.MaxKeys > 1
	}
	if overrides {
		f.Overrides = map[string]rules.Limit{"ann": r.limit(d)}
	}
}

func (r *modelRule) limit(d modelDice) rules.Limit {
	n := modelPick(d, 1, 2, 3, 4, 7)
	switch rate := rules.Rate(float64(n), r.period); r.base.Algorithm {
	case rules.SlidingWindow, rules.FixedWindow:
		return rate
	case rules.TokenBucket:
		return rate.WithBurst(modelPick(d, 1., 2, 4, 8))
	case rules.LeakyBucket:
		return rate.WithBurst(modelPick(d, 0., 0, 1, 3))
	default:
		return rules.Concurrency(n)
	}
}

// terms returns what the version in force says of one resource and user.
func (r *modelRule) terms(resource, user string) modelTerms {
	f := r.parts[slices.IndexFunc(r.parts, func(p modelPart) bool { return slices.Contains(p.resources, resource) })].Flow
	limit, ok := f.Overrides[user]
	if !ok {
		limit = f.Limit
	}
	t := modelTerms{
		algorithm: f.Algorithm, limit: limit.Permits(), period: r.period,
		reserve: f.Reserve, coldFactor: 1, countsCalls: f.CountsCalls, wait: f.Wait,
	}
	t.burst, _ = limit.Burst()
	if f.WarmUp > 0 {
		t.coldFactor = 3
	}
	return t
}

// modelDocument returns the versions in force, in any order.
func modelDocument(d modelDice, all []*modelRule) (set rules.Set) {
	for _, r := range all {
		for _, part := range r.parts {
			set.Flow = append(set.Flow, part.Flow)
		}
	}
	d.Shuffle(len(set.Flow), func(i, j int) { set.Flow[i], set.Flow[j] = set.Flow[j], set.Flow[i] })
	return set
}
