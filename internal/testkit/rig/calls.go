package rig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spillway-go/spillway/entry"
)

// ErrBoom is the error of a call that fails.
var ErrBoom = errors.New("boom")

// High and Low give a call its priority.
var (
	High = entry.Priority(entry.High)
	Low  = entry.Priority(entry.Low)
)

// User gives a call the attribute "user".
func User[T string | int](name T) entry.Option { return entry.Attr("user", fmt.Sprint(name)) }

// Attrs returns the attributes in a text such as "user=ann plan=free".
func Attrs(text string) (opts []entry.Option) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		opts = append(opts, entry.Attr(name, value))
	}
	return opts
}

// Call makes one call that ends with result, and returns why it was blocked, or nil.
func (r *Rig) Call(resource string, result error, opts ...entry.Option) *entry.BlockError {
	e, err := r.Entry(context.Background(), resource, opts...)
	e.Fail(result)
	e.Exit()
	block, ok := errors.AsType[*entry.BlockError](err)
	if err != nil && !ok {
		r.T.Errorf("Entry(%q): %v", resource, err)
	}
	return block
}

// Offer makes n calls that end with result, and returns how many passed.
func (r *Rig) Offer(resource string, n int, result error, opts ...entry.Option) (passed int) {
	for range n {
		if r.Call(resource, result, opts...) == nil {
			passed++
		}
	}
	return passed
}

// Admits makes n successful calls, and expects exactly want of them to pass.
func (r *Rig) Admits(resource string, want, n int, opts ...entry.Option) {
	r.T.Helper()
	got := r.Offer(resource, n, nil, opts...)
	if got == want {
		return
	}
	if err := r.Store().Err; err != nil {
		r.T.Log("the store:", err)
	}
	r.T.Fatalf("%d of %d calls to %s passed, want %d", got, n, resource, want)
}

// Blocks expects a call to be blocked, and returns the error.
func (r *Rig) Blocks(resource string, opts ...entry.Option) entry.BlockError {
	r.T.Helper()
	block := r.Call(resource, nil, opts...)
	if block == nil {
		r.T.Fatalf("a call to %s passed", resource)
		return entry.BlockError{}
	}
	return *block
}

// Hold enters n times, expects exactly want to be admitted, and leaves those in flight.
func (r *Rig) Hold(resource string, want, n int, opts ...entry.Option) (held []entry.Entry) {
	r.T.Helper()
	for range n {
		if e, err := r.Entry(context.Background(), resource, opts...); err == nil {
			held = append(held, e)
		}
	}
	if len(held) != want {
		r.T.Fatalf("%d of %d entries to %s were admitted, want %d", len(held), n, resource, want)
	}
	return held
}

// ExitAll ends calls that are in flight.
func ExitAll(entries []entry.Entry) {
	for _, e := range entries {
		e.Exit()
	}
}

// Play makes the calls of a script to A, and expects each to be admitted:
// . succeeds, F fails, S is slow, C is canceled, L is canceled late, I is
// ignored, and a space is a pause of 5 s.
func (r *Rig) Play(script string) {
	r.T.Helper()
	for _, step := range script {
		if step == ' ' {
			time.Sleep(5 * time.Second)
			continue
		}
		e := r.Hold("A", 1, 1)[0]
		if step == 'S' || step == 'L' {
			time.Sleep(101 * time.Millisecond)
		}
		switch step {
		case 'F':
			e.Fail(ErrBoom)
		case 'C', 'L':
			e.Fail(context.Canceled)
		case 'I':
			e.Fail(ErrBoom)
			e.Ignore()
		}
		e.Exit()
	}
}

// PerSecond offers evenly spaced calls to A, and returns how many started in each second.
func (r *Rig) PerSecond(offered, seconds int) []int {
	var mu sync.Mutex
	var wg sync.WaitGroup
	started, start := make([]int, seconds+1), time.Now()
	for range offered * seconds {
		wg.Go(func() {
			if r.Call("A", nil) == nil {
				mu.Lock()
				defer mu.Unlock()
				started[time.Since(start)/time.Second]++
			}
		})
		time.Sleep(time.Second / time.Duration(offered))
	}
	wg.Wait()
	return started[:seconds]
}
