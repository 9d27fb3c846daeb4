package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/internal/etcdpush"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

// build returns the program in a folder of the main module.
func build(t *testing.T, folder string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(folder))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", "..", "-o", program, folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

func saveAs(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	check.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// ends runs a command, and wants this exit status and each of texts in its output.
func ends(t *testing.T, cmd *exec.Cmd, status int, texts ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	for _, text := range texts {
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) {
			t.Fatalf("%v: want status %d and %q, got %v:\n%s", cmd.Args[1:], status, text, err, out)
		}
	}
}

func TestPushCommand(t *testing.T) {
	program, member := build(t, "./cmd/spillway"), etcdtest.Start(t)
	client := etcdtest.Client(t, member.Addr())

	// Each subtest has its name as its prefix.
	push := func(t *testing.T, document string, flags ...string) *exec.Cmd {
		args := []string{"push", saveAs(t, "api.yaml", document), "--etcd-endpoints", member.Addr(), "--etcd-prefix", t.Name()}
		return exec.CommandContext(t.Context(), program, append(args, flags...)...)
	}
	holds := func(t *testing.T, want string) (revision int64) {
		t.Helper()
		value, err := etcdpush.Read(t.Context(), client, t.Name()+"/api.yaml")
		check.Must(t, err)
		if string(value.Data) != want {
			t.Fatalf("the key holds %.80q, want %.80q", value.Data, want)
		}
		return value.Revision
	}
	named := func(n int) string { return fmt.Sprintf("flow:\n  - name: quota\n    resource: a\n    qps: %d\n", n) }

	t.Run("edits", func(t *testing.T) {
		ends(t, push(t, named(1), "--dry-run"), 0, "no such key", "+    qps: 1", "--revision 0")
		holds(t, "")
		ends(t, push(t, named(1), "--revision=0"), 0, "wrote "+t.Name()+"/api.yaml")
		first := holds(t, named(1))

		ends(t, push(t, "\ufeff"+strings.ReplaceAll(named(1), "\n", "\r\n")), 0, "is the same as")
		ends(t, push(t, named(-1)), 1, "api.yaml:4:")
		ends(t, push(t, named(2), "--revision=0"), 1, "is not at revision 0")
		holds(t, named(1))

		ends(t, push(t, named(2), fmt.Sprint("--revision=", first)), 0, "-    qps: 1\n+    qps: 2\n")
		ends(t, push(t, named(3), fmt.Sprint("--revision=", first)), 1, "nothing was written")
		holds(t, named(2))
	})

	t.Run("names", func(t *testing.T) {
		commit(t, client, clientv3.OpPut(t.Name()+"-old/other", named(1)))
		ends(t, push(t, named(1)), 0, "wrote")
		commit(t, client, clientv3.OpPut(t.Name()+"/other", named(1)))
		ends(t, push(t, named(2)), 1, "quota", t.Name()+"/other")
		holds(t, named(1))
	})

	t.Run("one key", func(t *testing.T) {
		cmd := exec.CommandContext(t.Context(), program, "push", "-", "--config",
			saveAs(t, "settings.yaml", fmt.Sprintf("etcd: {endpoints: %q, key: %s/api.yaml}", member.Addr(), t.Name())))
		cmd.Stdin = strings.NewReader(named(1))
		ends(t, cmd, 0, "wrote")
		holds(t, named(1))
	})

	// A difference too long for a pipe holds the command between its read and its write.
	long := named(1) + "# " + strings.Repeat("x", 1<<20+1<<17) + "\n"
	for name, c := range map[string]struct{ key, theirs, refusal, want string }{
		"key changes meanwhile":       {"/api.yaml", named(9), "has changed since it was read", named(9)},
		"name is taken meanwhile":     {"/other", named(9), "quota", ""},
		"other key changes meanwhile": {"/other", "flow: []", "", long},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := push(t, long)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			stdout, err := cmd.StdoutPipe()
			check.Must(t, err)
			check.Must(t, cmd.Start())
			_, err = bufio.NewReader(stdout).ReadByte()
			check.Must(t, err)

			commit(t, client, clientv3.OpPut(t.Name()+c.key, c.theirs))
			_, err = io.Copy(io.Discard, stdout)
			check.Must(t, err)
			if err := cmd.Wait(); (err != nil) != (c.refusal != "") || !strings.Contains(stderr.String(), c.refusal) {
				t.Errorf("want the refusal %q, got %v: %s", c.refusal, err, &stderr)
			}
			holds(t, c.want)
		})
	}

	t.Run("etcd is down", func(t *testing.T) {
		member.Stop()
		ends(t, push(t, named(1)), 1, "cannot use etcd at "+member.Addr(), "refused")
		t.Setenv("SPILLWAY_ETCD_PASSWORD", "secret")
		ends(t, push(t, named(1), "--etcd-username=root"), 1, "cannot use etcd at "+member.Addr())
	})
}
