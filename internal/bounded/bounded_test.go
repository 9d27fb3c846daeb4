package bounded_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway-go/spillway/internal/bounded"
)

func TestLimitIsExact(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := bounded.ReadFile(path, 1); len(data) != 1<<20 || err != nil {
		t.Errorf("at the limit: got %d bytes and %v", len(data), err)
	}
	if err := os.Truncate(path, 1<<20+1); err != nil {
		t.Fatal(err)
	}
	if _, err := bounded.ReadFile(path, 1); err == nil || err.Error() != path+" is larger than 1 MiB" {
		t.Errorf("past the limit: got %v", err)
	}
}
