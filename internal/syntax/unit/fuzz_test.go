package unit

import "testing"

func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"100/s", "3 / minute", "2r/s", "0.5/730ms", "1h30m", "1.5d", "0.7%", "1e-7", "1,000", "9999999999h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readsBack(t, text, ParseNumber, FormatNumber)
		readsBack(t, text, ParseRatio, FormatRatio)
		readsBack(t, text, ParseDuration, FormatDuration)
		readsBack(t, text, ParseRate, Rate.String)
	})
}

func readsBack[T comparable](t *testing.T, text string, parse func(string) (T, error), format func(T) string) {
	t.Helper()
	value, err := parse(text)
	if err != nil {
		return
	}
	if again, err := parse(format(value)); again != value || err != nil {
		t.Errorf("%v is written as %q, which reads as %v, %v", value, format(value), again, err)
	}
}
