package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// patience is far more than anything should take, even on a busy machine.
const patience = 20 * time.Second

func must(tb testing.TB, err error) {
	tb.Helper()
	check.Must(tb, err)
}

// eventually waits until try finds nothing wrong.
func eventually(tb testing.TB, try func() error) {
	tb.Helper()
	check.Eventually(tb, patience, try)
}

// mentions returns nil if err is an error that contains text.
func mentions(err error, text string) error {
	if err == nil {
		return fmt.Errorf("got no error, want one with %q", text)
	}
	if !strings.Contains(err.Error(), text) {
		return fmt.Errorf("want an error with %q, got: %w", text, err)
	}
	return nil
}
