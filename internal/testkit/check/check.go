// Package check has the assertions that the project's tests share. It imports nothing of
// the product, so that the internal tests of any package can use it.
//
// A failed check lets the test go on, unless its name begins with Must or its
// documentation says otherwise.
package check

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

// Must ends the test if err is not nil.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Equal checks that got == want.
func Equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// Same checks that got and want are deeply equal, as [reflect.DeepEqual] defines it,
// and reports whether they are.
func Same[T any](tb testing.TB, what string, got, want T) bool {
	tb.Helper()
	if reflect.DeepEqual(got, want) {
		return true
	}
	everyField := gocmp.Exporter(func(reflect.Type) bool { return true })
	tb.Errorf("%s = %+v, want %+v\n(-want +got):\n%s", what, got, want, gocmp.Diff(want, got, everyField))
	return false
}

// MustBeSame ends the test unless got and want are deeply equal.
func MustBeSame[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !Same(tb, what, got, want) {
		tb.FailNow()
	}
}

// Between checks that got is from least to most, both included.
func Between[T cmp.Ordered](tb testing.TB, what string, got, least, most T) {
	tb.Helper()
	if least <= got && got <= most {
		return
	}
	tb.Errorf("%s = %v, want %v to %v", what, got, least, most)
}

// Contains checks that text has each of the parts.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

// Mentions checks that err is an error whose text has each of the parts.
func Mentions(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Errorf("got no error, want one that mentions %q", parts)
		return
	}
	Contains(tb, err.Error(), parts...)
}
