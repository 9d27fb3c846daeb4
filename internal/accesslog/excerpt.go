package accesslog

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxExcerpt = 200
	hidden     = "***"
)

// member is a name and its value as JSON has them, or nearly. The line may end inside the value.
var member = regexp.MustCompile(`(["']?([^\s"'{}\[\],:]+)["']?\s*:\s*)("(?:\\.|[^"\\])*"?|'[^']*'?|\[[^\]]*\]?|[^\s,{}][^,{}]*)`)

// private are the places in a line of text that attributes are found in, in the order that
// they must be hidden in. What the first group matches is kept.
var private = []*regexp.Regexp{
	regexp.MustCompile(`()"(?:\\.|[^"\\])*"?`),                                                // the request, and headers
	regexp.MustCompile(`^()[^\[]* - [^\[]*[^\[\s]`),                                           // the client and the user
	regexp.MustCompile(`(=)\S+`),                                                              // a named value
	regexp.MustCompile(`(?i)((?:bearer|basic|token:|key:|authorization:|cookie:) +)[^\[\]]+`), // a credential
	regexp.MustCompile(`(^|[\s,;|])(?:https?:)?/\S*`),                                         // a path
	regexp.MustCompile(`()(?:\S+@\S+|\d+\.\d+\.\d+\.\d+|(?i:[\da-f:]*::[\da-f:]*|(?:[\da-f]+:){7}[\da-f]+))`),
}

// excerpt returns the beginning of an unreadable line in a form that may be shown. Nothing says
// what such a line holds, so all that looks like an attribute's value is hidden.
func excerpt(line []byte) string {
	text := string(line[:min(len(line), maxExcerpt)])
	if start := strings.IndexByte(text, '{'); start >= 0 {
		text = hideInText(text[:start]) + member.ReplaceAllStringFunc(text[start:], hideValue)
	} else {
		text = hideInText(text)
	}
	if len(line) > maxExcerpt {
		text += "..."
	}
	return Printable(text)
}

func hideInText(text string) string {
	for _, place := range private {
		text = place.ReplaceAllString(text, "${1}"+hidden)
	}
	return text
}

func hideValue(text string) string {
	parts := member.FindStringSubmatch(text)
	switch fieldsByName[fold(parts[2])].role {
	case roleTime, roleResource, roleWeight, roleLatency, roleStatus:
		return text
	default:
		return parts[1] + hidden
	}
}

// Printable returns text from a log with escapes in place of all that a terminal would not
// simply show.
func Printable(text string) string {
	var shown strings.Builder
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(c) && c != utf8.RuneError {
			shown.WriteRune(c)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return shown.String()
}
