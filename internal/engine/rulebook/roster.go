package rulebook

import "slices"

// shortRoster is how many more rules a roster may have than those it is paired with,
// and still be paired whole.
const shortRoster = 64

// A member is a rule, or something that has one.
type member interface{ active() *Active }

func (a *Active) active() *Active { return a }

// A roster is the rules that leave a group or arrive in it, in chain order. It may be
// paired with very many other groups and pages, so it is indexed once for them all.
type roster[T member] struct {
	all   []T
	alike map[stagedLikeness][]int // nil until it is needed
}

type stagedLikeness struct {
	stage int
	likeness
}

func eachLikeness(a *Active, f func(stagedLikeness)) {
	for i, s := range stages {
		if l, ok := s.of(a); ok {
			f(stagedLikeness{i, l})
		}
	}
}

// shortlist returns the rules of a roster that [pair] would try for some others, in time
// that depends only on the number of those.
func shortlist[T, U member](r *roster[T], others []U) []T {
	if len(r.all) <= len(others)+shortRoster {
		return r.all
	}
	if r.alike == nil {
		r.alike = make(map[stagedLikeness][]int)
		for i, m := range r.all {
			eachLikeness(m.active(), func(l stagedLikeness) { r.alike[l] = append(r.alike[l], i) })
		}
	}

	var chosen []int
	seen := make(map[stagedLikeness]bool)
	for _, m := range others {
		eachLikeness(m.active(), func(l stagedLikeness) {
			if queue := r.alike[l]; !seen[l] {
				seen[l] = true
				chosen = append(chosen, queue[:min(len(queue), len(others)+mostTries)]...)
			}
		})
	}
	slices.Sort(chosen)
	var list []T
	for _, i := range slices.Compact(chosen) {
		list = append(list, r.all[i])
	}
	return list
}
