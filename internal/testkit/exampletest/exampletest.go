// Package exampletest checks what an example program prints.
package exampletest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

// Run calls main on a fake clock, and fails the test unless it prints want.
func Run(t *testing.T, main func(), want string) {
	t.Helper()
	stdout, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	saved := os.Stdout
	os.Stdout = stdout
	synctest.Test(t, func(*testing.T) {
		defer func() { os.Stdout = saved }()
		main()
	})

	if err := stdout.Close(); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(stdout.Name()); err != nil || string(got) != want {
		t.Errorf("got %v and:\n%s\nwant:\n%s", err, got, want)
	}
}
