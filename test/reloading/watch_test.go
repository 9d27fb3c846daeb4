package spillway_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/rules"
)

// A sourceFunc is a source written by a user.
type sourceFunc func(context.Context, datasource.Deliver) error

func (sourceFunc) Name() string { return "custom" }

func (f sourceFunc) Run(ctx context.Context, deliver datasource.Deliver) error {
	return f(ctx, deliver)
}

// docs is an update, as the text of each document by its name.
type docs map[string]string

func (d docs) update() (u datasource.Update) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		u.Documents = append(u.Documents, datasource.Document{Name: name, Data: []byte(d[name])})
	}
	return u
}

// watch starts a source with the first documents, and returns its way to deliver more.
func (r *rig) watch(first docs) (datasource.Deliver, error) {
	handOver := make(chan datasource.Deliver, 1)
	err := r.Watch(r.t.Context(), sourceFunc(func(ctx context.Context, deliver datasource.Deliver) error {
		handOver <- deliver
		deliver(first.update())
		<-ctx.Done()
		return ctx.Err()
	}))
	return <-handOver, err
}

func (r *rig) mustWatch(first docs) datasource.Deliver {
	r.t.Helper()
	deliver, err := r.watch(first)
	if err != nil {
		r.t.Fatal(err)
	}
	return deliver
}

// rulesAre fails the test unless the rules in force are these, as "document name".
func (r *rig) rulesAre(want ...string) {
	r.t.Helper()
	var got []string
	for _, rule := range r.Rules() {
		got = append(got, rule.Document+" "+rule.Name)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the rules are %q, want %q", got, want)
	}
}

func limitOn(resource string, n int) string {
	return fmt.Sprintf("flow: [{resource: %s, qps: %d}]\n", resource, n)
}

func named(name, resource string) string {
	return fmt.Sprintf("flow: [{resource: %s, rate: 1/h, name: %s}]\n", resource, name)
}

func TestEachSourceOwnsItsRules(t *testing.T) {
	r := newRig(t, limitOn("A", 1))
	first := r.mustWatch(docs{"a": limitOn("A", 2)})
	r.mustWatch(docs{"a": limitOn("A", 3)})
	r.rulesAre("Load A: qps 1", "a A: qps 2", "a A: qps 3")

	first(docs{"a": "flow: []"}.update())
	r.load("flow: []")
	r.rulesAre("a A: qps 3")
	equal(t, "sources", len(r.Sources()), 3)
}

func TestBadDocumentKeepsItsLastGoodRules(t *testing.T) {
	r := newRig(t, "")
	deliver := r.mustWatch(docs{"a": limitOn("A", 1), "b": limitOn("B", 1), "c": limitOn("C", 1)})
	good := r.Sources()[0].Version

	update := docs{"a": limitOn("A", 2), "b": "flow: [{resource: B, qsp: 2}]", "d": ""}.update()
	for range 2 {
		refused := deliver(update)
		equal(t, "refused", fmt.Sprint(slices.Sorted(maps.Keys(refused))), "[b d]")
	}
	r.rulesAre("a A: qps 2", "b B: qps 1")
	mentions(t, r.Sources()[0].Err, "b:1:22", "qsp", "d:")
	equal(t, "same version", r.Sources()[0].Version == good, false)
	equal(t, "errors logged", r.logs.FilterLevelExact(zap.ErrorLevel).Len(), 1)

	for _, trouble := range []datasource.Update{
		{Err: errBoom},
		{},
		{Documents: []datasource.Document{{Name: "a", Err: errBoom}, {Name: "b", Err: errBoom}}},
		{Documents: slices.Repeat(docs{"a": "flow: []"}.update().Documents, 2)},
	} {
		deliver(trouble)
		r.rulesAre("a A: qps 2", "b B: qps 1")
		equal(t, "healthy", r.Sources()[0].Err == nil, false)
	}

	deliver(docs{"a": limitOn("A", 2), "b": limitOn("B", 1)}.update())
	equal(t, "error", r.Sources()[0].Err, nil)
	equal(t, "applied", len(r.eventsOf(spillway.RulesApplied)), 3)
}

func TestNamesAreUniqueAcrossDocuments(t *testing.T) {
	r := newRig(t, named("x", "A"))
	_, err := r.watch(docs{"a": named("x", "B")})
	mentions(t, err, `"x"`, "Load")

	deliver := r.mustWatch(docs{"a": named("y", "B"), "b": named("z", "C")})
	mentions(t, r.Load(parse(t, named("y", "A"))), `"y"`, "a")

	// a cannot have x, so it keeps y, which b then cannot have.
	deliver(docs{"a": named("x", "B"), "b": named("y", "C")}.update())
	r.rulesAre("Load x", "a y", "b z")
	r.load("flow: []")
	r.rulesAre("a x", "b y")
	equal(t, "error", r.Sources()[1].Err, nil)

	// The document that has a name keeps it, though it changes too and comes later.
	deliver(docs{"a": named("y", "B"), "b": named("y", "D")}.update())
	r.rulesAre("a x", "b y")
}

func TestRuleKeepsItsStateWhenItMoves(t *testing.T) {
	r := newRig(t, "")
	deliver := r.mustWatch(docs{"b": named("x", "A")})
	r.admits("A", 1, 2)
	deliver(docs{"a": named("x", "A"), "b": "flow: []"}.update())
	r.rulesAre("a x")
	r.admits("A", 0, 1)

	// Copied first and deleted later, as when two files are saved in turn.
	unnamed := "flow: [{resource: A, rate: 1/h}]"
	for _, step := range []docs{{"b": unnamed}, {"a": unnamed, "b": unnamed}, {"a": unnamed}, {"a": unnamed, "c": unnamed}, {"c": unnamed}} {
		deliver(step.update())
		r.admits("A", 0, 1)
	}
}

func TestFailedWatchChangesNothing(t *testing.T) {
	deliverOnce := func(u datasource.Update) sourceFunc {
		return func(_ context.Context, deliver datasource.Deliver) error {
			deliver(u)
			deliver(docs{"a": limitOn("A", 1)}.update())
			return nil
		}
	}
	invalid := func([]byte) (rules.Set, error) { return rules.Set{Flow: []rules.Flow{{Resource: "A"}}}, nil }
	for cause, source := range map[string]sourceFunc{
		"b:1:":             deliverOnce(docs{"a": limitOn("A", 1), "b": "flaw: []"}.update()),
		"no rule document": deliverOnce(datasource.Update{}),
		"boom":             deliverOnce(datasource.Update{Err: errBoom}),
		"own: ":            deliverOnce(datasource.Update{Documents: []datasource.Document{{Name: "own", Parse: invalid}}}),
		"stopped: boom":    func(context.Context, datasource.Deliver) error { return errBoom },
		"without":          func(context.Context, datasource.Deliver) error { return nil },
		"deadline exceeded": func(ctx context.Context, deliver datasource.Deliver) error {
			time.Sleep(5*time.Second + 1)
			return deliverOnce(docs{"a": limitOn("A", 1)}.update())(ctx, deliver)
		},
	} {
		bubble(t, cause, func(t *testing.T) {
			r := newRig(t, "")
			mentions(t, r.Watch(t.Context(), source), "custom", cause)
			time.Sleep(time.Second)
			r.rulesAre()
			equal(t, "sources", len(r.Sources()), 0)
			r.load(limitOn("B", 1))
			r.rulesAre("Load B: qps 1")
		})
	}
}

func TestWatchOutlivesItsContextButNotClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
		defer cancel()
		counter := sourceFunc(func(ctx context.Context, deliver datasource.Deliver) error {
			for n := 1; ctx.Err() == nil; n++ {
				time.Sleep(6 * time.Second)
				deliver(docs{"a": limitOn("A", n)}.update())
			}
			return ctx.Err()
		})
		equal(t, "Watch", r.Watch(ctx, counter), nil)
		time.Sleep(13 * time.Second)
		r.Close()
		r.rulesAre("a A: qps 3")
		equal(t, "error", r.Sources()[0].Err, nil)
		equal(t, "closed", errors.Is(r.Watch(t.Context(), counter), spillway.ErrClosed), true)
	})
}

func TestSourceThatStopsKeepsItsRules(t *testing.T) {
	for _, result := range []error{nil, errBoom} {
		bubble(t, fmt.Sprint(result), func(t *testing.T) {
			r := newRig(t, "")
			equal(t, "Watch", r.Watch(t.Context(), sourceFunc(func(_ context.Context, deliver datasource.Deliver) error {
				deliver(docs{"a": limitOn("A", 1)}.update())
				return result
			})), nil)
			synctest.Wait()
			r.rulesAre("a A: qps 1")
			equal(t, "the error is shown", errors.Is(r.Sources()[0].Err, result), true)
		})
	}
}

func TestListenerMayCloseTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		closed := make(chan struct{})
		r = newRig(t, "", spillway.OnEvent(func(e spillway.Event) {
			if e.Kind == spillway.RulesRefused && strings.Contains(e.Err.Error(), "boom") {
				r.Close()
				close(closed)
			}
		}))
		equal(t, "Watch", r.Watch(t.Context(), sourceFunc(func(_ context.Context, deliver datasource.Deliver) error {
			deliver(docs{"a": limitOn("A", 1)}.update())
			deliver(datasource.Update{Err: errBoom})
			return nil
		})), nil)
		<-closed
	})
}

func TestEventsOfASourceArriveInOrder(t *testing.T) {
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "")
			equal(t, "Watch", r.Watch(t.Context(), sourceFunc(func(_ context.Context, deliver datasource.Deliver) error {
				deliver(docs{"a": limitOn("A", 1)}.update())
				deliver(docs{"a": limitOn("A", 2)}.update())
				return nil
			})), nil)
			synctest.Wait()
			equal(t, "the last version announced", r.eventsOf(spillway.RulesApplied)[1].Version, r.Sources()[0].Version)
		})
	}
}
