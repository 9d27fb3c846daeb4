package scope

import (
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/rules"
)

const (
	// fewestSieved is the number of rules from which a look-up beats trying each.
	fewestSieved = 4
	// mostSievedValues keeps a sieve, of which every resource may have one, as small as its plan.
	mostSievedValues = 16
)

// A Sieve finds the few rules that may apply to a call, where there is one for each tenant or
// caller. Rules are known by their positions.
type Sieve struct {
	always []int // those that it knows nothing about
	meshes []mesh
}

// A mesh has the rules that ask for certain values of one attribute.
type mesh struct {
	attribute string
	byValue   *pattern.Table
}

// NewSieve returns the sieve for rules that each apply only if their map matches.
func NewSieve(needs []rules.Match) *Sieve {
	s := new(Sieve)
	var variety map[string]map[string]bool
	if len(needs) >= fewestSieved {
		variety = varietyOf(needs)
	}
	for position, m := range needs {
		var best string
		for attribute, patterns := range m {
			if len(variety[attribute]) >= max(fewestSieved, len(variety[best])) && sievable(attribute, patterns) {
				best = attribute
			}
		}
		if best == "" {
			s.always = append(s.always, position)
			continue
		}
		byValue := s.mesh(best).byValue
		for _, p := range m[best] {
			byValue.Add(loosely(best, p), position)
			if best == pathAttribute {
				byValue.Add(loosely(best, strings.TrimSuffix(p, "/")), position)
			}
		}
	}
	return s
}

// varietyOf returns the patterns by which each attribute could tell the rules apart.
func varietyOf(needs []rules.Match) map[string]map[string]bool {
	variety := make(map[string]map[string]bool)
	for _, m := range needs {
		for attribute, patterns := range m {
			if !sievable(attribute, patterns) {
				continue
			}
			if variety[attribute] == nil {
				variety[attribute] = make(map[string]bool)
			}
			variety[attribute][patterns[0]] = true
		}
	}
	return variety
}

// sievable reports whether a clause matches a few texts or ranges, and nothing else.
func sievable(attribute string, patterns []string) bool {
	return len(patterns) <= mostSievedValues &&
		!slices.ContainsFunc(patterns, func(p string) bool { return !pattern.FitsTable(p, attribute == addressAttribute) })
}

func (s *Sieve) mesh(attribute string) mesh {
	i := slices.IndexFunc(s.meshes, func(m mesh) bool { return m.attribute == attribute })
	if i < 0 {
		i, s.meshes = len(s.meshes), append(s.meshes, mesh{attribute, pattern.NewTable(attribute == addressAttribute)})
	}
	return s.meshes[i]
}

// loosely returns a text in the letter case in which an attribute's values are looked up.
func loosely(attribute, text string) string {
	if attribute == pathAttribute {
		return strings.ToLower(text)
	}
	if fold := foldOf(attribute); fold != nil {
		return fold(text)
	}
	return text
}

// candidates calls visit with the rules that ask for a value which the call may have.
func (m mesh) candidates(c *chain.Call, visit func(positions []int)) {
	m.lookUp(c, m.attribute, visit)
	if strings.HasPrefix(m.attribute, paramPrefix) { // a rule may have its own name for any of them
		for _, r := range c.Routes() {
			for _, param := range r.Params {
				if param != m.attribute {
					m.lookUp(c, param, visit)
				}
			}
		}
	}
}

func (m mesh) lookUp(c *chain.Call, attribute string, visit func(positions []int)) {
	try := func(value string) {
		for positions := range m.byValue.Matching(loosely(attribute, value)) {
			visit(positions)
		}
	}
	try(valueOf(c, attribute))
	if hasReadings(attribute) {
		for _, value := range c.Readings(attribute) {
			try(value)
		}
	}
}

// Sifts reports whether the sieve ever holds a rule back.
func (s *Sieve) Sifts() bool { return len(s.meshes) > 0 }

// Candidates returns the rules that may apply to a call, in order. It uses the storage of buffer.
func (s *Sieve) Candidates(c *chain.Call, buffer []int) []int {
	found := buffer[:0]
	found = append(found, s.always...)
	for _, m := range s.meshes {
		m.candidates(c, func(positions []int) { found = append(found, positions...) })
	}
	slices.Sort(found)
	return slices.Compact(found) // the ranges of one rule may overlap
}

// First returns the first rule that may apply to a call and passes a test, or -1.
func (s *Sieve) First(c *chain.Call, applies func(position int) bool) int {
	first := -1
	try := func(positions []int) {
		if i := slices.IndexFunc(positions, applies); i >= 0 && (first < 0 || positions[i] < first) {
			first = positions[i]
		}
	}
	try(s.always)
	for _, m := range s.meshes {
		m.candidates(c, try)
	}
	return first
}
