//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// A shell passes <(command) as a path such as /dev/fd/63.
func TestPushNamesNoKeyAfterADescriptor(t *testing.T) {
	t.Chdir(t.TempDir())
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	_ = w.Close()
	for _, path := range []string{fmt.Sprint("/dev/fd/", r.Fd()), "/dev/stdin"} {
		var out strings.Builder
		root := newRootCommand()
		root.SetArgs([]string{"push", "--etcd-endpoints=127.0.0.1:1", "--etcd-prefix=/rules", path})
		root.SetErr(&out)
		if status := run(t.Context(), root); status != 1 || !strings.Contains(out.String(), "has no name") {
			t.Errorf("%s: got status %d and %s", path, status, &out)
		}
	}
}
