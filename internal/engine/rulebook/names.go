package rulebook

import (
	"slices"
	"strconv"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// uniqueNames returns a name for each rule. A rule that was given no name goes by what it says. If
// that is taken, as by a rule that differs only in hidden values, it gets a number too:
// "api: qps 10 when plan #2".
func (b *Book) uniqueNames(all []*Rule) []string {
	names := make([]string, len(all))
	uses := make(map[string]int, len(all))
	for i, r := range all {
		names[i] = b.nameOf(r)
		uses[names[i]]++
	}
	if len(uses) < len(all) {
		numberRepeats(all, names, uses)
	}
	return names
}

// nameOf returns a rule's label, shortened if it is derived and long.
func (b *Book) nameOf(r *Rule) string {
	if r.hasName || len(r.label) <= chain.MaxName {
		return r.label
	}
	return b.config.Env.Shorten(r.description.Resources) + b.config.Env.Shorten(": "+r.description.Terms)
}

// numberRepeats makes names unique, given how many rules use each. It changes only derived names,
// and numbers them in the order of a plan, so that the order of a document makes no difference.
func numberRepeats(all []*Rule, names []string, uses map[string]int) {
	var repeats []int
	taken := make(map[string]bool, len(all))
	for i, r := range all {
		if r.hasName || uses[names[i]] == 1 {
			taken[names[i]] = true
		} else {
			repeats = append(repeats, i)
		}
	}
	slices.SortFunc(repeats, func(i, j int) int { return compareRules(all[i], all[j]) })

	numbered := make(map[string]int) // how many numbers each derived name has used up
	for _, i := range repeats {
		derived := names[i]
		for taken[names[i]] {
			numbered[derived]++
			names[i] = derived + " #" + strconv.Itoa(numbered[derived]+1)
		}
		taken[names[i]] = true
	}
}
