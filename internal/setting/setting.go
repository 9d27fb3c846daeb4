// Package setting fills a table of settings from a file, the environment and flags,
// or from an application's viper, and refuses whatever it does not understand.
//
// Its errors name a setting and where it was given, and never quote a value: any
// value may be a password in the wrong place.
package setting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/viper"
)

// A Setting is one thing that can be set.
type Setting struct {
	// Key is its dotted path in a file, from which its variable and flag are named.
	Key   string
	Value Value
	// Usage is its help. A word in back quotes stands for the value.
	Usage string
	// NoFlag keeps it off the command line, which other users can read.
	NoFlag bool
	// FlagName, if set, takes the place of the name that follows from Key.
	FlagName string

	record func() Table // set by Records
}

// Variable returns the name of its environment variable.
func (s Setting) Variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(s.Key, ".", "_"))
}

// Flag returns the name of its flag, without the dashes.
func (s Setting) Flag() string {
	return strings.NewReplacer(".", "-", "_", "-").Replace(cmp.Or(s.FlagName, s.Key))
}

// A Table is all the settings that there are.
type Table []Setting

// An origin is where a value was given.
type origin struct {
	name string // for errors
	dir  string // what relative paths start from; empty for the working directory
}

// decode stores each setting that v has under prefix.
func (t Table) decode(v *viper.Viper, prefix string, originOf func(Setting) origin) error {
	var faults []error
	for _, s := range t {
		if key := prefix + s.Key; v.IsSet(key) {
			from := originOf(s)
			if err := s.Value.set(v.Get(key), from.dir); err != nil {
				faults = append(faults, fmt.Errorf("%s %w", from.name, err))
			}
		}
	}
	return errors.Join(faults...)
}

func (t Table) keys() (keys []string) {
	for _, s := range t {
		keys = append(keys, s.Key)
	}
	return keys
}

// sections returns the keys that hold other keys.
func (t Table) sections() (sections []string) {
	for _, s := range t {
		for i, c := range s.Key {
			if c == '.' && !slices.Contains(sections, s.Key[:i]) {
				sections = append(sections, s.Key[:i])
			}
		}
	}
	return sections
}

// fold drops what differs between cache_file, cache-file and cacheFile.
func fold(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
}

// unknown refuses a name, and suggests the known name that it is a likely typo of. Both names are
// shown after prefix, but the prefix is not compared.
func unknown(prefix, name string, known []string) error {
	const longest = 60
	if letters := []rune(name); len(letters) > longest {
		name = string(letters[:longest]) + "..."
	}
	// Two edits, because swapping two letters takes as many.
	hint := ""
	tooFar := max(2, len(name)/4) + 1
	for _, k := range known {
		if d := levenshtein.ComputeDistance(fold(name), fold(k)); d < tooFar {
			hint = "; did you mean " + prefix + k + "?"
			tooFar = d
		}
	}
	return fmt.Errorf("%s%s is not a setting%s", prefix, name, hint)
}
