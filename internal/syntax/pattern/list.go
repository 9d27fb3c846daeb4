package pattern

import "slices"

// A List is a set of compiled patterns. It never changes, so any number of
// goroutines may use it.
type List struct {
	literals map[string]struct{}
	others   Index[struct{}]
	ranges   ranges
}

// Compile returns the list of patterns that have passed [Check].
func Compile(patterns []string) *List {
	l := &List{literals: make(map[string]struct{})}
	for i, p := range patterns {
		if name, ok := Literal(p); ok {
			l.literals[name] = struct{}{}
		} else {
			l.others.Add(patterns[i:i+1], struct{}{})
		}
	}
	return l
}

// CompileAddresses returns the list of patterns that have passed [CheckAddress].
// Addresses and CIDR ranges match by value, however an address is spelled and
// whatever its zone. Other patterns match its text.
func CompileAddresses(patterns []string) *List {
	var (
		found  ranges
		others []string
	)
	for _, p := range patterns {
		if r, ok := parseRange(p); ok {
			found = append(found, r)
		} else {
			others = append(others, p)
		}
	}
	l := Compile(others)
	l.ranges = found.outermost()
	return l
}

// Match reports whether any pattern matches s. It does not allocate.
func (l *List) Match(s string) bool {
	if _, ok := l.literals[s]; ok || l.ranges.contain(s) {
		return true
	}
	for entries := range l.others.candidates(s) {
		if slices.ContainsFunc(entries, func(e entry[struct{}]) bool { return e.matches(s) }) {
			return true
		}
	}
	return false
}
