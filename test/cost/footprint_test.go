package spillway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
)

// openFiles counts the process's descriptors, on systems that list them.
func openFiles() int {
	list, _ := os.ReadDir("/dev/fd")
	return len(list)
}

func TestGuardLeavesNothingBehind(t *testing.T) {
	path, empty := filepath.Join(t.TempDir(), "rules.yaml"), t.TempDir()
	write(t, path, limitOn("A", 10))
	t.Chdir(empty)
	t.Setenv("HOME", empty)
	t.Setenv("TMPDIR", empty)
	must(t, os.Chmod(empty, 0o555))
	files := openFiles()

	// A bubble fails if it ends with a goroutine left.
	synctest.Test(t, func(t *testing.T) {
		for range 200 {
			r := newRig(t, "")
			must(t, r.Watch(t.Context(), file.New(path)))
			r.offer("A", 100, nil)
			for n := range 10 {
				r.load(limitOn("B", n))
			}
			r.Close()
			r.Close()
		}
	})

	equal(t, "open files", openFiles(), files)
	created, err := os.ReadDir(empty)
	must(t, err)
	equal(t, "files created", len(created), 0)
}

func TestOnlyWatchStartsGoroutines(t *testing.T) {
	inBubble := func() int {
		stacks := make([]byte, 1<<20)
		return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "synctest bubble")
	}
	synctest.Test(t, func(t *testing.T) {
		before := inBubble()
		r := newRig(t, flowRule("qps: 5")+"\n"+degradeRule("error_count: 3"))
		r.offer("A", 10, errBoom)
		equal(t, "goroutines", inBubble(), before)
		r.mustWatch(docs{"a": "flow: []"})
		equal(t, "goroutines with a source", inBubble(), before+1)
	})
}

func TestRefusalReachesStandardErrorByDefault(t *testing.T) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	must(t, err)
	defer func(saved *os.File) { os.Stderr = saved }(os.Stderr)
	os.Stderr = stderr

	synctest.Test(t, func(t *testing.T) {
		r, path := &rig{Guard: spillway.New(), t: t}, filepath.Join(t.TempDir(), "rules.yaml")
		defer r.Close()
		write(t, path, limitOn("A", 0))
		must(t, r.Watch(t.Context(), file.New(path)))
		r.blocks("A")
		write(t, path, "flow: [{resource: A, qsp: 1}]\n")
		time.Sleep(time.Second)
	})

	must(t, stderr.Close())
	text, err := os.ReadFile(stderr.Name())
	must(t, err)
	if strings.Count(string(text), "\n") != 1 || !strings.Contains(string(text), "qsp") {
		t.Errorf("standard error has %q, want one line with the cause", text)
	}
}

func TestCoreLinksOnlyLightLibraries(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}",
		".", "./entry", "./rules", "./datasource/file").Output()
	must(t, err)
	for module := range strings.FieldsSeq(string(out)) {
		switch module {
		case "github.com/spillway-go/spillway", "go.uber.org/zap", "go.uber.org/multierr",
			"go.yaml.in/yaml/v3", "golang.org/x/text", "github.com/agnivade/levenshtein":
		default:
			t.Errorf("the core links %s", module)
		}
	}
}

func TestOnlyItsAdapterLinksSentinel(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "./...").Output()
	must(t, err)
	var linking []string
	for line := range strings.Lines(string(out)) {
		if path, deps, _ := strings.Cut(line, " "); strings.Contains(deps, "github.com/alibaba/sentinel-golang/") {
			linking = append(linking, strings.TrimPrefix(path, "github.com/spillway-go/spillway/"))
		}
	}
	equal(t, "packages", strings.Join(linking, " "), "adapters/spillsentinel examples/migration")
}
