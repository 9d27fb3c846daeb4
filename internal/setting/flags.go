package setting

import (
	"strings"

	"github.com/spf13/pflag"
)

const (
	fileFlag = "config"
	// mark is the annotation that tells our flags from a program's own of the same name.
	mark = "spillway-setting"
)

// Flags returns a flag for the settings file, and for each setting that has one.
func (t Table) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("spillway", pflag.ContinueOnError)
	flags.String(fileFlag, "", "the settings `FILE` (default "+defaultFile+", if there is one)")
	for _, s := range t {
		switch {
		case s.NoFlag:
		case s.Value.kind == boolean:
			flags.Bool(s.Flag(), false, s.Usage)
			flag := flags.Lookup(s.Flag())
			flag.Value = strictBool{flag.Value}
		case s.Value.kind == list:
			flags.StringSlice(s.Flag(), nil, s.Usage)
		default:
			flags.String(s.Flag(), "", s.Usage)
		}
	}
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{mark: nil} })
	return flags
}

// givenFlag returns our flag of this name if it is on the command line, or else nil.
func givenFlag(flags *pflag.FlagSet, name string) *pflag.Flag {
	if flags == nil || !flags.Changed(name) {
		return nil
	}
	flag := flags.Lookup(name)
	if _, ours := flag.Annotations[mark]; !ours {
		return nil
	}
	return flag
}

// A strictBool refuses the 1 and t that pflag would take, as the file does.
type strictBool struct{ pflag.Value }

func (b strictBool) Set(text string) error {
	if err := Bool(new(bool)).parse(text, ""); err != nil {
		return err
	}
	return b.Value.Set(strings.ToLower(text))
}

// IsBoolFlag keeps the default out of the help.
func (strictBool) IsBoolFlag() bool { return true }
