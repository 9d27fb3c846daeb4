package dashboard

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const token = "s3cret"

// A service has a Guard, and its dashboard under a prefix.
type service struct {
	*testing.T
	guard *spillway.Guard
	path  string // of its rules, if they are in a file
	url   string
	down  atomic.Bool

	dashboard atomic.Pointer[http.Handler]
}

func newService(t *testing.T, opts ...spillway.Option) *service {
	t.Helper()
	return &service{T: t, guard: rig.NewGuard(t, "", opts...)}
}

func (s *service) watchFile(document string) *service {
	s.Helper()
	s.path = filepath.Join(s.TempDir(), "rules.yaml")
	s.write(document)
	check.Must(s, s.guard.Watch(s.Context(), file.New(s.path)))
	return s
}

func (s *service) serve(opts ...admin.Option) *service {
	s.restart(opts...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		(*s.dashboard.Load()).ServeHTTP(w, r)
	}))
	s.Cleanup(server.Close)
	s.url = server.URL + "/ops/flow"
	return s
}

// restart puts a new dashboard at the same address.
func (s *service) restart(opts ...admin.Option) {
	dashboard := http.StripPrefix("/ops/flow", admin.Handler(s.guard, append(opts, admin.WithLogger(zap.NewNop()))...))
	s.dashboard.Store(&dashboard)
}

func (s *service) write(document string) {
	s.Helper()
	check.Must(s, os.WriteFile(s.path, []byte(document), 0o600))
}

func (s *service) holds(want string) {
	s.Helper()
	got, err := os.ReadFile(s.path)
	check.Must(s, err)
	if string(got) != want {
		s.Fatalf("the file holds %q, want %q", got, want)
	}
}

// admits makes calls that end at once with outcome, and checks how many are admitted.
func (s *service) admits(want, calls int, resource string, outcome error, opts ...entry.Option) {
	s.Helper()
	got := 0
	for range calls {
		if e, err := s.guard.Entry(s.Context(), resource, opts...); err == nil {
			e.Fail(outcome)
			e.Exit()
			got++
		}
	}
	if got != want {
		s.Fatalf("%s admitted %d of %d calls, want %d", resource, got, calls, want)
	}
}

// keepCalling makes a call every few milliseconds until the test ends.
func (s *service) keepCalling(resource string, opts ...entry.Option) {
	go func() {
		for ctx := s.Context(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			e, _ := s.guard.Entry(ctx, resource, opts...)
			e.Exit()
		}
	}()
}
