package spillsentinel_test

import (
	"os/exec"
	"testing"

	_ "google.golang.org/genproto/protobuf/ptype" // keeps the module in go.mod; see below

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// sentinel-golang brings in a genproto of 2019, which still holds the packages that gRPC
// and etcd now take from modules of their own. In a program that requires both it and
// Spillway those imports are ambiguous, unless go.mod asks for a genproto without them.
func TestGenprotoIsFromAfterItsSplit(t *testing.T) {
	const firstWithout = "v0.0.0-20230530"
	version, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Version}}", "google.golang.org/genproto").Output()
	check.Must(t, err)
	if string(version) < firstWithout {
		t.Errorf("genproto is at %s", version)
	}
}
