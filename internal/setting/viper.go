package setting

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"
)

// FromViper fills the table from what v has under key. It only reads v.
func (t Table) FromViper(v *viper.Viper, key string) error {
	if key == "" {
		return errors.New("the key of the settings is empty")
	}
	prefix := strings.ToLower(key) + "."
	given := keysUnder(v, key)
	if len(given) == 0 && !slices.ContainsFunc(t, func(s Setting) bool { return v.IsSet(prefix + s.Key) }) {
		return fmt.Errorf("there are no settings under the key %q", key)
	}

	var faults []error
	keys, sections := t.keys(), t.sections()
	for _, name := range given {
		switch held := v.Get(prefix + name); {
		case slices.Contains(keys, name):
			if held == nil && inFile(v, prefix+name) {
				faults = append(faults, fmt.Errorf("%s%s %w", prefix, name, errNoValue))
			}
		case !slices.Contains(sections, name):
			faults = append(faults, unknown(prefix, name, slices.Concat(keys, sections)))
		case held != nil && !isMap(held):
			faults = append(faults, fmt.Errorf("%s%s holds other settings, and takes no value itself", prefix, name))
		}
	}
	return errors.Join(append(faults, t.decode(v, prefix, func(s Setting) origin {
		from := origin{name: prefix + s.Key}
		if v.InConfig(from.name) && v.ConfigFileUsed() != "" {
			from.dir = filepath.Dir(v.ConfigFileUsed())
		}
		return from
	}))...)
}

// keysUnder lists the innermost keys under key, sorted and without that key. It looks
// twice: AllKeys leaves out empty maps, and Get shows only one of viper's layers.
func keysUnder(v *viper.Viper, key string) []string {
	keys := leaves("", v.GetStringMap(key))
	for _, full := range v.AllKeys() {
		if name, ok := strings.CutPrefix(full, strings.ToLower(key)+"."); ok {
			keys = append(keys, name)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func leaves(prefix string, section map[string]any) (keys []string) {
	for name, held := range section {
		if inner, _ := held.(map[string]any); len(inner) > 0 {
			keys = append(keys, leaves(prefix+name+".", inner)...)
		} else {
			keys = append(keys, prefix+name)
		}
	}
	return keys
}

// inFile tells a key that was written with no value from a key that is only bound to a
// variable. InConfig returns false for both.
func inFile(v *viper.Viper, key string) bool {
	dot := strings.LastIndexByte(key, '.')
	_, ok := v.GetStringMap(key[:dot])[key[dot+1:]]
	return ok
}

func isMap(held any) bool {
	_, ok := held.(map[string]any)
	return ok
}
