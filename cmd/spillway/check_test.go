package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/rules"
)

type checkResult struct {
	status         int
	stdout, stderr string
}

func runCheck(ctx context.Context, stdin io.Reader, args ...string) checkResult {
	var stdout, stderr strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"check"}, args...))
	root.SetIn(stdin)
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := run(ctx, root)
	return checkResult{status, stdout.String(), stderr.String()}
}

func TestCheck(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"a.yaml":   "flow:\n  - {name: n, resource: a, qps: 20, algorithm: token-bucket}\n",
		"a.json":   `{"Flow": [{"burst": "20", "rate": "20/1000ms", "resource": "a", "name": "n"}]}`,
		"bad.yaml": "flow:\n  - {name: n, resource: b, qps: -1}\n",
		"app.yaml": "port: 80\nservice: {limits: {flow: []}}\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, errMissing := os.Open("missing.yaml")
	const (
		stdin  = "degrade: [{resource: p, error_ratio: 0.5}]"
		asJSON = `{
  "flow": [
    {
      "name": "n",
      "resource": "a",
      "qps": 20,
      "algorithm": "token-bucket",
      "burst": 20
    }
  ]
}
`
	)
	for args, want := range map[string]checkResult{
		"a.yaml -": {stdout: `# a.yaml is valid: 1 flow rule, 0 degrade rules
flow:
  - name: n
    resource: a
    qps: 20
    algorithm: token-bucket
    burst: 20
---
# <stdin> is valid: 0 flow rules, 1 degrade rule
degrade:
  - resource: p
    error_ratio: 50%
    window: 10s
    min_calls: 20
    open_for: 5s
    probes: 1
    probe_timeout: 10s
`},
		"--json a.yaml":                        {stdout: asJSON},
		"--json a.json":                        {stdout: asJSON},
		"--json --key service.limits app.yaml": {stdout: "{\n  \"flow\": []\n}\n"},
		"bad.yaml missing.yaml a.yaml": {status: 1, stderr: `bad.yaml:2:33: flow rule 1 ("n"): qps: "-1" is negative; write 0 or more, or remove the rule for no limit (0 blocks every call)
` + errMissing.Error() + `
a.yaml:2:6: flow rule 1 ("n"): name: "n" is also the name of the rule at bad.yaml:2:6; give each rule its own
`},
		"":              {status: 1, stderr: "check needs a rules file, or - for standard input\n"},
		".":             {status: 1, stderr: ". is a folder; name the files in it, as in *.yaml\n"},
		"--yaml a.yaml": {status: 1, stderr: "unknown flag: --yaml; see \"spillway check --help\"\n"},
	} {
		if got := runCheck(t.Context(), strings.NewReader(stdin), strings.Fields(args)...); got != want {
			t.Errorf("check %s\n got %+v\nwant %+v", args, got, want)
		}
	}
}

func TestCheckJoinsFilesInOneJSONDocument(t *testing.T) {
	path := t.TempDir() + "/rules.yaml"
	if err := os.WriteFile(path, []byte("flow: [{resource: a, qps: 1}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := runCheck(t.Context(), strings.NewReader("flow: [{resource: b, qps: 2}]"), "--json", path, "-")
	if set, err := rules.Parse([]byte(got.stdout)); err != nil || len(set.Flow) != 2 {
		t.Errorf("got %+v, which reads as %v, %v", got, set, err)
	}
}

func TestCheckStopsAtTheSizeLimit(t *testing.T) {
	stdin := strings.NewReader(strings.Repeat("#", rules.MaxDocumentSize+100))
	if got := runCheck(t.Context(), stdin, "-"); got.status != 1 || !strings.Contains(got.stderr, "larger than 16 MiB") {
		t.Errorf("got %+v", got)
	}
	if stdin.Len() != 99 {
		t.Errorf("%d bytes were left unread, want 99", stdin.Len())
	}
}

func TestCheckCanBeInterruptedWhileReading(t *testing.T) {
	stdin, keyboard := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		fmt.Fprintln(keyboard, "flow:") // returns once check is reading
		interrupt()
	}()
	if got := runCheck(ctx, stdin, "-"); got.status != 1 || !strings.Contains(got.stderr, "canceled") {
		t.Errorf("got %+v", got)
	}
	if err := keyboard.Close(); err != nil {
		t.Error(err)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, n := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("flow:\n")
			for i := range n {
				fmt.Fprintf(&text, "  - resource: GET /orders/%d\n    qps: %[1]d\n", i)
			}
			for b.Loop() {
				if got := runCheck(b.Context(), strings.NewReader(text.String()), "-"); got.status != 0 {
					b.Fatal(got.stderr)
				}
			}
		})
	}
}
