package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// patience is far more than anything should take, even on a busy machine.
const patience = 20 * time.Second

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// eventually waits until check finds nothing wrong.
func eventually(tb testing.TB, check func() error) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %v: %v", patience, err)
		}
	}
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
