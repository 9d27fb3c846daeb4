package conformance

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/stat"
)

const (
	patience     = 20 * time.Second // for what should happen at once
	maxResources = 50
	work         = "GET /work"
)

var paths = []string{"/work", "/admin", "/users/{id}", "/files/{rest...}"}

// A site is a running target, with its handlers and a client.
type site struct {
	t       *testing.T
	guard   *spillway.Guard
	address string
	client  *http.Transport
	runs    map[string]*atomic.Int64 // by path
	panics  chan any

	handle atomic.Pointer[http.HandlerFunc] // in place of the usual answer
	peer   atomic.Pointer[net.Addr]         // that new connections claim to come from

	mu   sync.Mutex
	seen map[string]bool // resources
}

func start(t *testing.T, target Target, document string, app App, opts ...spillway.Option) *site {
	t.Helper()
	s := &site{t: t, client: new(http.Transport), runs: map[string]*atomic.Int64{}, panics: make(chan any, 100), seen: map[string]bool{}}

	// A dry run that would block everything reports the resource of each request.
	set := rig.Parse(t, document)
	set.Flow = append(set.Flow, rig.Parse(t, "flow: [{resource: '*', qps: 0, dry_run: true}]").Flow...)
	app.Routes = map[string]http.Handler{}
	for _, path := range paths {
		s.runs[path] = new(atomic.Int64)
		app.Routes[path] = s.handler(s.runs[path])
		if target.RulesNameRoutes {
			set.Flow = append(set.Flow, rig.Parse(t, "flow: [{resource: '* "+path+"', concurrency: 1000}]").Flow...)
		}
	}
	s.guard = rig.NewGuard(t, "", append(opts, spillway.WithMaxResources(maxResources), spillway.OnBlock(s.note))...)
	check.Must(t, s.guard.Load(set))

	l, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	s.address = l.Addr().String()
	app.Guard, app.Recovered = s.guard, func(value any) { s.panics <- value }
	target.Serve(t, listener{l, &s.peer}, app)
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

// handler answers with the status in the header X-Status, or else with 201.
func (s *site) handler(runs *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		if handle := s.handle.Swap(nil); handle != nil {
			(*handle)(w, r)
			return
		}
		status, err := strconv.Atoi(r.Header.Get("X-Status"))
		if err != nil {
			status = http.StatusCreated
		}
		w.WriteHeader(status)
	}
}

// next sets the handler of the next request that is admitted.
func (s *site) next(handle http.HandlerFunc) { s.handle.Store(&handle) }

func (s *site) note(_ context.Context, block *entry.BlockError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[block.Resource] = true
}

// resources returns those that requests have had since it was last called.
func (s *site) resources() (seen map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, s.seen = s.seen, map[string]bool{}
	return seen
}

// from makes the target see later requests as coming from an address. They stay on loopback.
func (s *site) from(address string) {
	s.client.CloseIdleConnections()
	s.peer.Store(new(net.Addr(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))))
}

// request builds one whose path is sent as written. header has names and values by turns.
func (s *site) request(method, path string, header ...string) *http.Request {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	r, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, nil)
	check.Must(s.t, err)
	for i := 0; i < len(header); i += 2 {
		r.Header.Add(header[i], header[i+1])
	}
	r.Host, r.Close = r.Header.Get("Host"), s.peer.Load() != nil
	return r
}

// open returns an answer whose body is still to be read.
func (s *site) open(r *http.Request) *http.Response {
	s.t.Helper()
	response, err := s.client.RoundTrip(r)
	check.Must(s.t, err)
	return response
}

type answer struct {
	*http.Response
	body string
}

func (s *site) do(method, path string, header ...string) answer {
	s.t.Helper()
	response := s.open(s.request(method, path, header...))
	body, err := io.ReadAll(response.Body)
	check.Must(s.t, err)
	check.Must(s.t, response.Body.Close())
	return answer{response, string(body)}
}

func (s *site) get(path string, header ...string) answer {
	s.t.Helper()
	return s.do(http.MethodGet, path, header...)
}

// passes sends n requests, with headers that depend on their number, and counts the admitted.
func (s *site) passes(n int, header func(i int) []string) (passed int) {
	s.t.Helper()
	for i := range n {
		if s.get("/work", header(i)...).StatusCode == http.StatusCreated {
			passed++
		}
	}
	return passed
}

// Idle waits until a resource has no call in flight, and returns its statistics.
func Idle(t *testing.T, guard *spillway.Guard, resource string) stat.Snapshot {
	t.Helper()
	for deadline := time.Now().Add(patience); guard.Stats(resource).InFlight != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s is still in flight", resource)
		}
	}
	return guard.Stats(resource)
}

func (s *site) idle() stat.Snapshot {
	s.t.Helper()
	return Idle(s.t, s.guard, work)
}

// A listener's connections claim to come from a peer, if one is set.
type listener struct {
	net.Listener
	peer *atomic.Pointer[net.Addr]
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if peer := l.peer.Load(); err == nil && peer != nil {
		return disguised{conn, *peer}, nil
	}
	return conn, err
}

type disguised struct {
	net.Conn
	peer net.Addr
}

func (d disguised) RemoteAddr() net.Addr { return d.peer }

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return value
}
