// Package pattern reads the resource patterns of rules.
package pattern

import "strings"

// Literal returns the one name that p matches, with `\*` read as a star.
// It reports false if p has a wildcard or is a regular expression.
func Literal(p string) (name string, ok bool) {
	if prefix, _, found := strings.Cut(p, ":"); found && strings.EqualFold(prefix, "regex") || strings.Count(p, "*") != strings.Count(p, `\*`) {
		return "", false
	}
	return strings.ReplaceAll(p, `\*`, "*"), true
}
