package rules

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

var (
	nameType   = textType(shape{form: formText, example: "checkout-limit"}, checkName)
	relateType = textType(shape{form: formText, example: "checkout"}, checkRelated)
)

func textType(s shape, check func(string) error) valueType[string] {
	return valueType[string]{
		shape: s,
		// The copy keeps a rule from holding its whole document in memory.
		parse:  func(text string) (string, error) { return strings.Clone(text), nil },
		check:  check,
		format: func(text string) string { return text },
	}
}

func checkRelated(resource string) error {
	if pattern.MatchesMany(resource) {
		return errors.New(`is a pattern; name one resource exactly, with \* for a star`)
	}
	return checkName(resource)
}

func checkPattern(c *pattern.Checker, p string) error {
	if err := checkName(p); err != nil {
		return err
	}
	return c.Check(p)
}

func checkAddress(c *pattern.Checker, p string) error {
	if err := checkName(p); err != nil {
		return err
	}
	return c.CheckAddress(p)
}

// checkAddressKey checks the key of an override under "per: ip".
func checkAddressKey(key string) error {
	if strings.Contains(key, "/") || pattern.MatchesMany(key) {
		return errors.New("is a range or a pattern, and overrides are exact; write one address, or give the range its own rule with when")
	}
	return checkAddress(new(pattern.Checker), key)
}

func checkAttribute(name string) error {
	switch {
	case strings.Contains(name, ","):
		return errors.New("has a comma; give each attribute by itself, as in per: [user, ip]")
	case strings.EqualFold(name, headerPrefix):
		return errors.New("names no header; write one such as header.x-api-key")
	}
	return checkName(name)
}

// checkName refuses a name that is not what it looks like. Names are compared
// exactly, so it would silently never match.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty; write a name")
	case !utf8.ValidString(name):
		return errors.New("is not valid UTF-8; write it as text")
	case name != strings.TrimSpace(name):
		return errors.New("starts or ends with white space, and names are exact; remove it")
	case isCurlyQuoted(name):
		return errors.New("is in curly quotes, which would be part of the name; use straight ones")
	}
	for _, r := range name {
		if ' ' <= r && r <= '~' {
			continue
		}
		if what := describeDeceptive(r); what != "" {
			return fmt.Errorf("has %s (%U), and names are exact; type it again without", what, r)
		}
	}
	return nil
}

func isCurlyQuoted(name string) bool {
	const quotes = "“”„‘’"
	first, _ := utf8.DecodeRuneInString(name)
	last, _ := utf8.DecodeLastRuneInString(name)
	return strings.ContainsRune(quotes, first) && strings.ContainsRune(quotes, last)
}

// describeDeceptive says what r is, if it is a character that gets into names
// by accident.
func describeDeceptive(r rune) string {
	switch {
	case r == '\u200c', r == '\u200d', r == '\u3000':
		return "" // the joiners and the ideographic space are ordinary spelling in some scripts
	case r == '\u00a0', r == '\u202f':
		return "a no-break space"
	case r == utf8.RuneError:
		return "the mark of a character lost in decoding"
	case unicode.IsControl(r):
		return "a control character"
	case unicode.IsSpace(r):
		return "an unusual space"
	case unicode.Is(unicode.Cf, r):
		return "an invisible character"
	}
	return ""
}
