// Package unit reads and writes numbers, ratios, durations and rates as people
// type them. Whatever it writes, it reads back exactly.
//
// Its errors finish a sentence that starts with the text, as in
// `"5" has no unit`, and end with the fix.
package unit

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
)

var (
	errNotNumber = errors.New("is not a number; write one such as 20 or 0.5")
	errSeparator = errors.New("has a separator between its digits; write a thousand as 1000 and a half as 0.5")
	errNotFinite = errors.New("is not a finite number; write one such as 20 or 0.5")
	errTooSmall  = errors.New("is too close to 0 to be told from it; write a larger number")
	errNotRatio  = errors.New("is not a ratio; write one such as 50% or 0.5")
)

// ParseNumber reads a finite decimal number, with or without an exponent.
// Leading zeros mean nothing.
func ParseNumber(text string) (float64, error) {
	text = strings.TrimSpace(text)
	// ParseFloat alone would also take hexadecimal, underscores and NaN.
	if strings.ContainsFunc(text, isNotDecimal) {
		return 0, whyNotNumber(text)
	}
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errNotFinite
	case err != nil:
		return 0, whyNotNumber(text)
	case n != 0:
		return n, nil
	}
	if digits, _, _ := strings.Cut(strings.ToLower(text), "e"); strings.ContainsAny(digits, "123456789") {
		return 0, errTooSmall
	}
	return 0, nil
}

func isNotDecimal(r rune) bool {
	return !isDigit(r) && r != '.' && r != '+' && r != '-' && r != 'e' && r != 'E'
}

func whyNotNumber(text string) error {
	switch strings.ToLower(strings.TrimLeft(text, "+-.")) {
	case "inf", "infinity", "nan":
		return errNotFinite
	}
	isForeign := func(r rune) bool {
		return !isDigit(r) && !unicode.IsSpace(r) && !strings.ContainsRune(",._'’", r)
	}
	if digits := strings.TrimLeft(text, "+-"); strings.ContainsFunc(digits, isDigit) && !strings.ContainsFunc(digits, isForeign) {
		return errSeparator
	}
	return errNotNumber
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// FormatNumber writes n in as few digits as it takes, with no exponent.
func FormatNumber(n float64) string {
	if whole := int64(n); float64(whole) == n && math.Abs(n) < 1<<53 {
		return strconv.FormatInt(whole, 10) // several times quicker, and never -0
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// ParseRatio reads a percentage or a fraction: 50% or 0.5.
func ParseRatio(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := ParseNumber(digits)
	if err == nil && isPercent {
		// Dividing by 100 would round twice, and 0.7% would not be 0.007.
		n, err = ParseNumber(strings.TrimSpace(digits) + "e-2")
	}
	if errors.Is(err, errNotNumber) {
		return 0, errNotRatio
	}
	return n, err
}

// FormatRatio writes a ratio between 0 and 1 as a percentage, and anything
// else as a number.
func FormatRatio(ratio float64) string {
	digits := FormatNumber(ratio)
	if ratio == 1 {
		return "100%"
	}
	digits, isFraction := strings.CutPrefix(digits, "0.")
	switch {
	case !isFraction:
		return digits
	case len(digits) == 1:
		return digits + "0%"
	case len(digits) == 2:
		return strings.TrimPrefix(digits, "0") + "%"
	}
	return strings.TrimPrefix(digits[:2], "0") + "." + digits[2:] + "%"
}
