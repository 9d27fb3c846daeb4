package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxRegexSize bounds an expression, both as written and with its repeats
// written out, and with that the work for each character of a text. It also
// keeps nesting within what package regexp takes.
const maxRegexSize = 1000

var errRegexTooLarge = errors.New("is a regular expression of more than 1,000 characters, with its repeats written out; " +
	"split it into a list of patterns, or write + for a long repeat")

func cutRegex(p string) (expr string, ok bool) {
	const keyword = "regex:"
	if len(p) < len(keyword) || !strings.EqualFold(p[:len(keyword)], keyword) {
		return "", false
	}
	return p[len(keyword):], true
}

func parseRegex(expr string) (*syntax.Regexp, error) {
	return syntax.Parse(expr, syntax.Perl|syntax.DotNL)
}

func checkRegex(expr string) error {
	switch first, _ := utf8.DecodeRuneInString(expr); {
	case expr == "":
		return errors.New("has no expression after regex:; write one such as regex:v[0-9]+")
	case unicode.IsSpace(first):
		return errors.New("has a space after regex:, which the text would need too; remove it, or write [ ] for a space")
	case utf8.RuneCountInString(expr) > maxRegexSize:
		return errRegexTooLarge
	}
	tree, err := parseRegex(expr)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		// The error's own text quotes the expression.
		return fmt.Errorf("is not a valid regular expression: %s; use RE2 syntax, with a backslash before punctuation that stands for itself", e.Code)
	}
	if err == nil && size(tree) > maxRegexSize {
		return errRegexTooLarge
	}
	return err
}

// size counts the characters and classes of re with its repeats written out.
func size(re *syntax.Regexp) int {
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	n := 0
	for _, sub := range re.Sub {
		n += size(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(re.Min, re.Max, 1)
	}
	return max(n, 1)
}

// compileRegex returns the matcher of a checked expression. That it parses
// alone shows that it cannot close the group put around it.
func compileRegex(expr string) *matcher {
	regex, err := regexp.Compile(`\A(?s:` + expr + `)\z`)
	if err != nil {
		// An open \Q has quoted the end of the group.
		regex = regexp.MustCompile(`\A(?s:` + expr + `\E)\z`)
	}
	tree, _ := parseRegex(expr)
	prefix, _ := affix(tree, front)
	suffix, _ := affix(tree, back)
	return &matcher{prefix: prefix, suffix: suffix, regex: regex}
}

// affix returns text that every match of re has on one side, and whether that
// is the whole match.
func affix(re *syntax.Regexp, s side) (text string, whole bool) {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any invalid byte.
		if text = string(re.Rune); re.Flags&syntax.FoldCase != 0 || strings.ContainsRune(text, utf8.RuneError) {
			return "", false
		}
		return text, true
	case syntax.OpBeginText, syntax.OpEndText, syntax.OpEmptyMatch:
		return "", true
	case syntax.OpConcat, syntax.OpCapture:
		inward := slices.All(re.Sub)
		if s == back {
			inward = slices.Backward(re.Sub)
		}
		for _, sub := range inward {
			part, whole := affix(sub, s)
			if text = s.join(text, part); !whole {
				return text, false
			}
		}
		return text, true
	default:
		return "", false
	}
}
