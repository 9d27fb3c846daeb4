package rulebook

import (
	"slices"
	"strconv"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// nameAll returns a unique name for each rule. One with none goes by what it says,
// and repeats of that are numbered in chain order.
func (b *Book) nameAll(all []*Rule) []string {
	names := make([]string, len(all))
	uses := make(map[string]int, len(all))
	for i, r := range all {
		if names[i] = r.Common.Name; r.Common.Name == "" {
			names[i] = b.derivedName(r)
		}
		uses[names[i]]++
	}
	if len(uses) == len(all) {
		return names
	}

	var repeats []int
	for i, r := range all {
		if r.Common.Name == "" && uses[names[i]] > 1 {
			repeats = append(repeats, i)
		}
	}
	for _, i := range repeats {
		if uses[names[i]]--; uses[names[i]] == 0 {
			delete(uses, names[i])
		}
	}
	slices.SortFunc(repeats, func(i, j int) int { return compare(all[i], all[j]) })
	numbers := make(map[string]int)
	for _, i := range repeats {
		derived := names[i]
		for uses[names[i]] > 0 {
			numbers[derived]++
			names[i] = derived + " #" + strconv.Itoa(numbers[derived]+1)
		}
		uses[names[i]] = 1
	}
	return names
}

func (b *Book) derivedName(r *Rule) string {
	if text := r.identity.String(); len(text) <= chain.MaxName {
		return text
	}
	return b.config.Env.Shorten(r.identity.Resources) + b.config.Env.Shorten(": "+r.identity.Terms)
}
