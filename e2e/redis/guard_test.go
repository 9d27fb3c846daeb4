package redis

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow"
	"github.com/spillway-go/spillway/flow/cluster"
	"github.com/spillway-go/spillway/rules"
)

// patience is for whatever must happen in the end, however busy the machine is.
const patience = 45 * time.Second

// fivePerEra has, for each algorithm, a limit that admits five calls and then none
// while a test runs.
var fivePerEra = map[string]string{
	"sliding-window": "rate: 5/1000d",
	"fixed-window":   "rate: 5/1000d, algorithm: fixed-window",
	"token-bucket":   "rate: 5/1000d, algorithm: token-bucket",
	"leaky-bucket":   "rate: 5/1000d, algorithm: leaky-bucket, burst: 4",
}

// open returns a Store that is closed with the test, and by default all but never times out.
func open(t *testing.T, url string, opts ...cluster.Option) *cluster.Store {
	t.Helper()
	store, err := cluster.Open(url, append([]cluster.Option{cluster.WithTimeout(patience)}, opts...)...)
	must(t, err)
	t.Cleanup(store.Close)
	return store
}

// A guard is a Guard under test, with what it has announced of its store.
type guard struct {
	*spillway.Guard
	t          *testing.T
	lost, back atomic.Int64
}

// newGuard returns a Guard with flow rules, each given by its fields. With no store it
// counts by itself.
func newGuard(t *testing.T, store flow.Store, flow ...string) *guard {
	t.Helper()
	g, where := &guard{t: t}, spillway.WithoutCluster()
	if store != nil {
		where = spillway.WithStore(store)
	}
	g.Guard = spillway.New(where, spillway.WithLogger(zap.NewNop()), spillway.OnEvent(func(e spillway.Event) {
		if e.Kind == spillway.StoreLost && e.Err != nil {
			g.lost.Add(1)
		} else if e.Kind == spillway.StoreBack {
			g.back.Add(1)
		}
	}))
	t.Cleanup(g.Close)
	g.load(flow...)
	return g
}

// quota returns the fields of a cluster rule named "quota" for the resource A.
func quota(fields string) string { return "name: quota, resource: A, cluster: true, " + fields }

func user(name string) entry.Option { return entry.Attr("user", name) }

func (g *guard) load(flow ...string) {
	g.t.Helper()
	set, err := rules.Parse([]byte("flow: [{" + strings.Join(flow, "}, {") + "}]"))
	must(g.t, err)
	must(g.t, g.Load(set))
}

// call makes one call, and returns why it was blocked, or nil.
func (g *guard) call(resource string, opts ...entry.Option) *entry.BlockError {
	e, err := g.Entry(g.t.Context(), resource, opts...)
	e.Exit()
	block, ok := errors.AsType[*entry.BlockError](err)
	if err != nil && !ok {
		g.t.Errorf("Entry(%q): %v", resource, err)
	}
	return block
}

// offer makes n calls, and returns how many passed.
func (g *guard) offer(resource string, n int, opts ...entry.Option) (passed int) {
	for range n {
		if g.call(resource, opts...) == nil {
			passed++
		}
	}
	return passed
}

func (g *guard) admits(resource string, want, n int, opts ...entry.Option) {
	g.t.Helper()
	if got := g.offer(resource, n, opts...); got != want {
		g.t.Fatalf("%d of %d calls to %s passed, want %d (store: %v)", got, n, resource, want, g.Store().Err)
	}
}

// blocks fails the test unless a call to A is blocked, and returns the error.
func (g *guard) blocks(opts ...entry.Option) entry.BlockError {
	g.t.Helper()
	block := g.call("A", opts...)
	if block == nil {
		g.t.Fatal("a call to A passed")
	}
	return *block
}

// usage returns the state of the rule "quota" at A.
func (g *guard) usage(opts ...entry.Option) spillway.Usage {
	g.t.Helper()
	u, err := g.Usage("quota", "A", opts...)
	must(g.t, err)
	return u
}

// awaitStore returns once the Guard reaches its store. It spends nothing.
func (g *guard) awaitStore() {
	g.t.Helper()
	eventually(g.t, "the store answers", func() bool {
		_, err := g.Usage("quota", "A")
		return err == nil && g.Store().Err == nil
	})
}

// together runs f on n goroutines, and adds up the results.
func together(n int, f func(i int) int) int {
	var sum atomic.Int64
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { sum.Add(int64(f(i))) })
	}
	wg.Wait()
	return int(sum.Load())
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
