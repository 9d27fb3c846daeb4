package rulebook

import (
	"slices"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A default is a rule that applies only to the calls that none of its rivals applies to. Its rivals
// are the rules of the same resource that do the same job: "qps: 10, per: user, default: true"
// gives way to "qps: 99, per: user, when: {plan: pro}", but not to a limit for each address.

// A job is what a default and its rivals have in common.
type job struct {
	class  kind.Class
	per    string
	shared bool
}

// jobOf returns the job that a default does.
func jobOf(r *Rule) job {
	shape := r.Spec().Shape
	return job{shape.Class, r.per(), shape.Shared}
}

// jobsTakenBy returns the jobs in which defaults give way to a rule.
func jobsTakenBy(r *Rule) []job {
	if common := r.Common(); common.Default || common.DryRun || r.relates {
		return nil
	}
	own := jobOf(r)
	if also := r.Spec().AlsoReplaces; also != "" {
		return []job{own, {also, own.per, own.shared}}
	}
	return []job{own}
}

// rivals finds the rivals of the defaults of one resource.
type rivals struct {
	among []*binding
	byJob map[job]rivalry // nil until it is needed, as most resources have no default
}

// A rivalry is the rules that take one job.
type rivalry struct {
	first     func(*chain.Call) int // see firstToApply; nil if there are no such rules
	coversAll bool                  // one of them applies to every call
}

func (r *rivals) of(defaultRule *liveRule) rivalry {
	if r.byJob == nil {
		lists := make(map[job][]*liveRule)
		for _, b := range r.among {
			for _, j := range jobsTakenBy(b.rule.Rule) {
				lists[j] = append(lists[j], b.rule)
			}
		}
		isUnconditional := func(rule *liveRule) bool { return rule.condition == nil }
		r.byJob = make(map[job]rivalry, len(lists))
		for j, list := range lists {
			r.byJob[j] = rivalry{firstToApply(list), slices.ContainsFunc(list, isUnconditional)}
		}
	}
	return r.byJob[jobOf(defaultRule.Rule)]
}

// alwaysReplace reports whether a default has a rival that applies to every call.
func (r *rivals) alwaysReplace(defaultRule *liveRule) bool { return r.of(defaultRule).coversAll }

// restrict returns the test for the calls that a default applies to here.
func (r *rivals) restrict(defaultRule *liveRule) callTest {
	applies := defaultRule.applies
	if first := r.of(defaultRule).first; first != nil {
		applies = both(applies, func(c *chain.Call) bool { return first(c) < 0 })
	}
	return defaultRule.notingMatch(applies)
}

// UnusedDefaults returns the defaults in force that give way on all their resources. The resources
// of a pattern cannot be listed, so its own text stands for them: what matches that text matches
// them all.
func (b *Book) UnusedDefaults() map[*Rule]bool {
	rivalsAt := make(map[string]*rivals)
	isUsed := func(rule *liveRule, resource string) bool {
		if rivalsAt[resource] == nil {
			rivalsAt[resource] = &rivals{among: b.matchAll(resource)[0].bindings}
		}
		return !rivalsAt[resource].alwaysReplace(rule)
	}

	unused := make(map[*Rule]bool)
	for _, rule := range b.rules {
		common := rule.Common()
		if common.Default && !slices.ContainsFunc(resourcesOf(common), func(resource string) bool { return isUsed(rule, resource) }) {
			unused[rule.latest] = true
		}
	}
	return unused
}
