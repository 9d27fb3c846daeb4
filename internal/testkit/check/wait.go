package check

import (
	"errors"
	"testing"
	"time"
)

// Eventually waits until try returns nil. If that takes longer than patience, it ends the
// test with the last error. It is for real servers: on a fake clock, use synctest.Wait.
func Eventually(tb testing.TB, patience time.Duration, try func() error) {
	tb.Helper()
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Until is [Eventually] for a condition, which what describes.
func Until(tb testing.TB, patience time.Duration, what string, holds func() bool) {
	tb.Helper()
	Eventually(tb, patience, func() error {
		if holds() {
			return nil
		}
		return errors.New("waited in vain until " + what)
	})
}
