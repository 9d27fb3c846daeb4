package pairing

import "slices"

// fewCandidates is how many more rules a list may have than those that it is paired with, and
// still be paired whole.
const fewCandidates = 64

// candidates are the rules that leave a group, or those that arrive in it.
//
// One list may be paired with very many others. When a rule for each of 10,000 tenants moves from
// "t/*" to the tenant's own "t/7/*", the rules that leave meet 10,000 lists of one rule each. So a
// long list is indexed once, and each pairing takes only the rules that it could choose.
type candidates struct {
	rules []*Rule
	index map[roundKey][]int // positions in rules; nil until it is needed
}

type roundKey struct {
	round int
	key   key
}

// keysOf returns a rule's key in each round that it takes part in.
func keysOf(rule *Rule) []roundKey {
	keys := make([]roundKey, 0, len(rounds))
	for i, r := range rounds {
		if k, ok := r.key(rule); ok {
			keys = append(keys, roundKey{i, k})
		}
	}
	return keys
}

// shortlist returns, in their order, the candidates that [Pair] might pair with some other rules.
// Once the index is made, its cost depends only on the number of those.
func (c *candidates) shortlist(others []*Rule) []*Rule {
	if len(c.rules) <= len(others)+fewCandidates {
		return c.rules
	}
	if c.index == nil {
		c.index = make(map[roundKey][]int)
		for i, rule := range c.rules {
			for _, k := range keysOf(rule) {
				c.index[k] = append(c.index[k], i)
			}
		}
	}

	// A round gets no further in the rules with one key than this.
	reach := len(others) + maxTries
	var positions []int
	seen := make(map[roundKey]bool)
	for _, other := range others {
		for _, k := range keysOf(other) {
			if !seen[k] {
				seen[k] = true
				alike := c.index[k]
				positions = append(positions, alike[:min(len(alike), reach)]...)
			}
		}
	}
	slices.Sort(positions)

	var list []*Rule
	for _, i := range slices.Compact(positions) {
		list = append(list, c.rules[i])
	}
	return list
}
