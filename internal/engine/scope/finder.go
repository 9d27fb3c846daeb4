package scope

import (
	"slices"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

// A Finder tells which of some rules match a resource in any spelling, as the engine has it. It
// knows rules by their positions. The zero Finder is empty.
type Finder struct {
	all, bare pattern.Index[int]
}

// Add adds a rule that has these valid items as its resources.
func (f *Finder) Add(written []string, position int) {
	var all, bare []string
	for _, text := range written {
		p := ReadPattern(text)
		all = p.AppendMatchers(all)
		if p.Bare {
			bare = p.AppendMatchers(bare)
		}
	}
	f.all.Add(all, position)
	if len(bare) > 0 {
		f.bare.Add(bare, position)
	}
}

// Matching returns the rules that match a resource, in order.
func (f *Finder) Matching(resource string) []int {
	spelled := Spellings(resource)
	found := f.all.Matching(spelled.Name, nil)
	if spelled.Key != spelled.Name {
		found = append(found, f.all.Matching(spelled.Key, nil)...)
	}
	if spelled.Path != "" {
		found = slices.Concat(found, f.bare.Matching(spelled.Path, nil), f.bare.Matching(spelled.PathKey, nil))
	}
	slices.Sort(found)
	return slices.Compact(found)
}
