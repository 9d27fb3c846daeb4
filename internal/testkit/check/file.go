package check

import (
	"os"
	"path/filepath"
	"testing"
)

// ReadFile returns the text of a file, or ends the test.
func ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	Must(tb, err)
	return string(data)
}

// WriteFile writes a file and makes the folders above it, or ends the test.
func WriteFile(tb testing.TB, path, text string) {
	tb.Helper()
	Must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(tb, os.WriteFile(path, []byte(text), 0o644))
}
