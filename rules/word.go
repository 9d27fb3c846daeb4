package rules

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// maxWordLength is well above that of any field name or keyword. Longer text is
// not worth comparing.
const maxWordLength = 64

// fold drops what does not matter in a field name or keyword, so that open_for,
// Open-For and openFor are the same.
func fold(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, word)
}

// indexWord returns the index of the word that text spells, or -1.
func indexWord(words []string, text string) int {
	if i := slices.Index(words, text); i >= 0 || len(text) > maxWordLength {
		return i
	}
	text = fold(text)
	return slices.IndexFunc(words, func(w string) bool { return fold(w) == text })
}

// nearestWord returns the index of the word that text is a likely typo of, or -1.
func nearestWord(words []string, text string) int {
	if len(text) > maxWordLength {
		return -1
	}
	text = fold(text)
	// Two edits, because swapping two letters takes as many.
	nearest := -1
	tooFar := min(max(2, len(text)/3)+1, len(text))
	for i, w := range words {
		if d := levenshtein.ComputeDistance(text, fold(w)); d < tooFar {
			nearest, tooFar = i, d
		}
	}
	return nearest
}

// orList joins two or more words as "a, b or c".
func orList(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
