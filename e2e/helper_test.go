package e2e

import (
	"fmt"
	"strings"
	"time"
)

// patience is far more than anything should take, even on a busy machine.
const patience = 20 * time.Second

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
