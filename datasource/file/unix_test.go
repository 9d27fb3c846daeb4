//go:build linux || darwin

package file_test

import (
	"context"
	"os"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestFIFODoesNotHang(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.Must(t, syscall.Mkfifo("a.yaml", 0o644))
		update := watch(t, file.New("a.yaml")).one(promptly)
		wantError(t, update.Documents[0].Err, "a.yaml: not a regular file")
	})
}

func TestDotDotFromALinkedWorkingDirectory(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		writeAll(t, ".", docs{"a.yaml": "wrong\n", "app/a.yaml": "right\n", "app/bin/x": ""})
		link(t, "app/bin", "bin")
		dir, err := os.Getwd()
		check.Must(t, err)
		t.Chdir(dir + "/bin")
		watch(t, file.New("../a.yaml")).expect(promptly, docs{"a.yaml": "right\n"})
	})
}

func TestRunLeavesNoFileOpen(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or finalizers would close them
	openFiles := func() int {
		dir, err := os.Open("/dev/fd")
		check.Must(t, err)
		names, err := dir.Readdirnames(0)
		check.Must(t, err)
		check.Must(t, dir.Close())
		return len(names)
	}
	inBubble(t, func(t *testing.T) {
		writeAll(t, "etc", docs{"a.yaml": "a\n", "b.yaml": "b\n"})
		before := openFiles()
		ctx, cancel := context.WithCancel(t.Context())
		err := file.New("etc").Run(ctx, func(datasource.Update) map[string]error {
			cancel()
			return nil
		})
		wantError(t, err, "context canceled")
		if after := openFiles(); after != before {
			t.Errorf("%d files are open, want %d", after, before)
		}
	})
}
