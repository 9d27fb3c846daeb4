package spillway_test

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

var errBoom = errors.New("boom")

// A rig is a Guard under test, with what it has logged and announced.
type rig struct {
	*spillway.Guard
	t    *testing.T
	logs *observer.ObservedLogs

	mu     sync.Mutex
	events []spillway.Event
}

// newRig returns a Guard with the rules of a document, if one is given.
func newRig(t *testing.T, document string, opts ...spillway.Option) *rig {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	r := &rig{t: t, logs: logs}
	record := spillway.OnEvent(func(e spillway.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
	r.Guard = spillway.New(append([]spillway.Option{spillway.WithLogger(zap.New(core)), record}, opts...)...)
	t.Cleanup(r.Close)
	if document != "" {
		r.load(document)
	}
	return r
}

// bubble runs a subtest on a fake clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func parse(t *testing.T, document string) rules.Set {
	t.Helper()
	set, err := rules.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func (r *rig) load(document string) {
	r.t.Helper()
	if err := r.Load(parse(r.t, document)); err != nil {
		r.t.Fatal(err)
	}
}

// call makes one call that ends with result, and returns why it was blocked, or nil.
func (r *rig) call(resource string, result error, opts ...entry.Option) *entry.BlockError {
	e, err := r.Entry(context.Background(), resource, opts...)
	e.Fail(result)
	e.Exit()
	block, ok := errors.AsType[*entry.BlockError](err)
	if err != nil && !ok {
		r.t.Errorf("Entry(%q): %v", resource, err)
	}
	return block
}

// offer makes n calls that end with result, and returns how many passed.
func (r *rig) offer(resource string, n int, result error, opts ...entry.Option) (passed int) {
	for range n {
		if r.call(resource, result, opts...) == nil {
			passed++
		}
	}
	return passed
}

// admits fails the test unless exactly want of n successful calls pass.
func (r *rig) admits(resource string, want, n int, opts ...entry.Option) {
	r.t.Helper()
	if got := r.offer(resource, n, nil, opts...); got != want {
		r.t.Fatalf("%d of %d calls to %s passed, want %d", got, n, resource, want)
	}
}

// hold enters n times, and fails the test unless exactly want are admitted.
func (r *rig) hold(resource string, want, n int, opts ...entry.Option) (held []entry.Entry) {
	r.t.Helper()
	for range n {
		if e, err := r.Entry(context.Background(), resource, opts...); err == nil {
			held = append(held, e)
		}
	}
	if len(held) != want {
		r.t.Fatalf("%d of %d entries to %s were admitted, want %d", len(held), n, resource, want)
	}
	return held
}

// blocks fails the test unless a call is blocked, and returns the error.
func (r *rig) blocks(resource string, opts ...entry.Option) entry.BlockError {
	r.t.Helper()
	block := r.call(resource, nil, opts...)
	if block == nil {
		r.t.Fatalf("a call to %s passed", resource)
	}
	return *block
}

func (r *rig) eventsOf(kind spillway.EventKind) []spillway.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e spillway.Event) bool { return e.Kind != kind })
}

func exitAll(entries []entry.Entry) {
	for _, e := range entries {
		e.Exit()
	}
}

// together runs f on n goroutines, and adds up the results.
func together(n int, f func() int) int {
	var sum atomic.Int64
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() { sum.Add(int64(f())) })
	}
	wg.Wait()
	return int(sum.Load())
}

// meanwhile repeats f on n goroutines until the returned function is called.
func meanwhile(n int, f func()) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			for !stopped.Load() {
				f()
				runtime.Gosched()
			}
		})
	}
	return func() {
		stopped.Store(true)
		wg.Wait()
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error %v does not mention %q", err, word)
		}
	}
}
