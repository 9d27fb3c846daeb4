package sentinel

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const regexPrefix = "regex:"

// anyValue matches an attribute that a call has.
func anyValue() []string { return []string{"*"} }

// resource returns the pattern for the resource of r.
func (r *record) resource() string {
	name := r.requiredText("resource")
	if slices.Contains(r.file.form.fields, "regex") && r.flag("regex", false) {
		return regexPrefix + name
	}
	if trimmed := strings.TrimSpace(name); trimmed != name && trimmed != "" {
		r.refuse("resource", "starts or ends with white space, so the rule misses the name without it, in Sentinel too; remove the space")
	}
	if name == "*" {
		r.note("resource", `names the one resource that is called *, as in Sentinel; change \* to * if every resource is meant`)
	}
	return r.exactly("resource", name)
}

// exactly returns the pattern that matches only name, which comes from a field of r.
func (r *record) exactly(field, name string) string {
	if isDeceptive(name) {
		r.note(field, "has white space at an end or an invisible character, which is part of the name in Sentinel too; it is kept, as a regular expression")
	}
	return literal(name)
}

// literal returns the pattern that matches only text.
func literal(text string) string {
	if isDeceptive(text) || len(text) >= len(regexPrefix) && strings.EqualFold(text[:len(regexPrefix)], regexPrefix) {
		return regexPrefix + quoteRegex(text)
	}
	return strings.ReplaceAll(text, "*", `\*`)
}

// isDeceptive reports whether text is not what it looks like, so that a rule document
// does not take it as it is.
func isDeceptive(text string) bool {
	return text != strings.TrimSpace(text) || strings.ContainsFunc(text, isInvisible)
}

func isInvisible(r rune) bool {
	const spelling = "\u200c\u200d" // the joiners are ordinary in some scripts
	return !unicode.IsPrint(r) && !strings.ContainsRune(spelling, r) || r == utf8.RuneError
}

// quoteRegex returns an expression for text in which every character can be seen.
func quoteRegex(text string) string {
	var expr strings.Builder
	for _, r := range regexp.QuoteMeta(text) {
		switch {
		case r == ' ':
			expr.WriteString("[ ]")
		case isInvisible(r):
			fmt.Fprintf(&expr, `\x{%X}`, r)
		default:
			expr.WriteRune(r)
		}
	}
	return expr.String()
}

// ignoreCaller notes a caller in a kind of rule that has the field but does not use it.
func (r *record) ignoreCaller() {
	if r.caller() != everyCaller {
		r.note("limitApp", fmt.Sprintf("is left out, as Sentinel ignores it in %s: the rule holds for every caller", r.file.form))
	}
}
