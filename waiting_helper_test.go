package spillway_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

var high, low = entry.Priority(entry.High), entry.Priority(entry.Low)

func user(name any) entry.Option { return entry.Attr("user", fmt.Sprint(name)) }

// attrs returns the attributes in a text such as "user=ann plan=free".
func attrs(text string) (opts []entry.Option) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		opts = append(opts, entry.Attr(name, value))
	}
	return opts
}

// plainAndKeyed runs a test twice: more is nothing, and then a field that makes a rule
// keep its state in a table of keys.
func plainAndKeyed(t *testing.T, name string, test func(t *testing.T, more string)) {
	t.Helper()
	for _, more := range []string{"", ", per: user"} {
		bubble(t, name+more, func(t *testing.T) { test(t, more) })
	}
}

// advance moves the clock, and lets the calls that are due by then finish.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A caller is one call to Entry on a goroutine of its own. If it is admitted, it stays
// in flight until the test exits it.
type caller struct {
	entry.Entry
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	took   time.Duration
}

// start returns once a call to A has been decided or is waiting.
func (r *rig) start(opts ...entry.Option) *caller { return r.startIn(r.t.Context(), "A", opts...) }

func (r *rig) startIn(ctx context.Context, resource string, opts ...entry.Option) *caller {
	ctx, cancel := context.WithCancel(ctx)
	c := &caller{t: r.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		start := time.Now()
		c.Entry, c.err = r.Entry(ctx, resource, opts...)
		c.took = time.Since(start)
	}()
	synctest.Wait()
	return c
}

// startMany starts n calls, one after the other.
func (r *rig) startMany(n int, opts ...entry.Option) (callers []*caller) {
	for range n {
		callers = append(callers, r.start(opts...))
	}
	return callers
}

// outcome says what has become of the call: "waiting", or its result and how long
// that took, as in "admitted 1s", "rate 0s" or "context canceled 200ms".
func (c *caller) outcome() string {
	synctest.Wait()
	select {
	case <-c.done:
	default:
		return "waiting"
	}
	if block, ok := errors.AsType[*entry.BlockError](c.err); ok {
		return fmt.Sprintf("%s %v", block.Reason, c.took)
	}
	if c.err != nil {
		return fmt.Sprintf("%v %v", c.err, c.took)
	}
	return fmt.Sprint("admitted ", c.took)
}

// expect fails the test unless the callers have these outcomes, joined by commas.
func expect(want string, callers ...*caller) {
	t := callers[0].t
	t.Helper()
	got := make([]string, len(callers))
	for i, c := range callers {
		got[i] = c.outcome()
	}
	if got := strings.Join(got, ", "); got != want {
		t.Fatalf("outcomes:\n got %s\nwant %s", got, want)
	}
}

// rule returns the status of the rule with this name.
func (r *rig) rule(name string) spillway.RuleStatus {
	r.t.Helper()
	for _, rule := range r.Rules() {
		if rule.Name == name {
			return rule
		}
	}
	r.t.Fatalf("no rule is named %q", name)
	return spillway.RuleStatus{}
}

func (r *rig) usage(rule, resource string, key ...entry.Option) spillway.Usage {
	r.t.Helper()
	u, err := r.Usage(rule, resource, key...)
	must(r.t, err)
	return u
}

func between[T ~int | ~int64](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want %v to %v", what, got, least, most)
	}
}
