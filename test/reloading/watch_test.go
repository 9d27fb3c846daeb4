package reloading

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
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

// rulesAre fails the test unless the rules in force are these, as "document name".
func rulesAre(r *rig.Rig, want ...string) {
	r.T.Helper()
	var got []string
	for _, rule := range r.Rules() {
		got = append(got, rule.Document+" "+rule.Name)
	}
	if !slices.Equal(got, want) {
		r.T.Fatalf("the rules are %q, want %q", got, want)
	}
}

func named(name, resource string) string {
	return fmt.Sprintf("flow: [{resource: %s, rate: 1/h, name: %s}]\n", resource, name)
}

func TestEachSourceOwnsItsRules(t *testing.T) {
	r := rig.New(t, rig.LimitOn("A", 1))
	first := r.MustWatchDocs(rig.Docs{"a": rig.LimitOn("A", 2)})
	r.MustWatchDocs(rig.Docs{"a": rig.LimitOn("A", 3)})
	rulesAre(r, "Load A: qps 1", "a A: qps 2", "a A: qps 3")

	first(rig.Docs{"a": "flow: []"}.Update())
	r.MustLoad("flow: []")
	rulesAre(r, "a A: qps 3")
	check.Equal(t, "sources", len(r.Sources()), 3)
}

func TestBadDocumentKeepsItsLastGoodRules(t *testing.T) {
	r := rig.New(t, "")
	deliver := r.MustWatchDocs(rig.Docs{"a": rig.LimitOn("A", 1), "b": rig.LimitOn("B", 1), "c": rig.LimitOn("C", 1)})
	good := r.Sources()[0].Version

	update := rig.Docs{"a": rig.LimitOn("A", 2), "b": "flow: [{resource: B, qsp: 2}]", "d": ""}.Update()
	for range 2 {
		refused := deliver(update)
		check.Equal(t, "refused", fmt.Sprint(slices.Sorted(maps.Keys(refused))), "[b d]")
	}
	rulesAre(r, "a A: qps 2", "b B: qps 1")
	check.Mentions(t, r.Sources()[0].Err, "b:1:22", "qsp", "d:")
	check.Equal(t, "same version", r.Sources()[0].Version == good, false)
	check.Equal(t, "errors logged", r.Logs.FilterLevelExact(zap.ErrorLevel).Len(), 1)

	for _, trouble := range []datasource.Update{
		{Err: rig.ErrBoom},
		{},
		{Documents: []datasource.Document{{Name: "a", Err: rig.ErrBoom}, {Name: "b", Err: rig.ErrBoom}}},
		{Documents: slices.Repeat(rig.Docs{"a": "flow: []"}.Update().Documents, 2)},
	} {
		deliver(trouble)
		rulesAre(r, "a A: qps 2", "b B: qps 1")
		check.Equal(t, "healthy", r.Sources()[0].Err == nil, false)
	}

	deliver(rig.Docs{"a": rig.LimitOn("A", 2), "b": rig.LimitOn("B", 1)}.Update())
	check.Equal(t, "error", r.Sources()[0].Err, nil)
	check.Equal(t, "applied", len(r.EventsOf(spillway.RulesApplied)), 3)
}

func TestNamesAreUniqueAcrossDocuments(t *testing.T) {
	r := rig.New(t, named("x", "A"))
	_, err := r.WatchDocs(rig.Docs{"a": named("x", "B")})
	check.Mentions(t, err, `"x"`, "Load")

	deliver := r.MustWatchDocs(rig.Docs{"a": named("y", "B"), "b": named("z", "C")})
	check.Mentions(t, r.Load(rig.Parse(t, named("y", "A"))), `"y"`, "a")

	// a cannot have x, so it keeps y, which b then cannot have.
	deliver(rig.Docs{"a": named("x", "B"), "b": named("y", "C")}.Update())
	rulesAre(r, "Load x", "a y", "b z")
	r.MustLoad("flow: []")
	rulesAre(r, "a x", "b y")
	check.Equal(t, "error", r.Sources()[1].Err, nil)

	// The document that has a name keeps it, though it changes too and comes later.
	deliver(rig.Docs{"a": named("y", "B"), "b": named("y", "D")}.Update())
	rulesAre(r, "a x", "b y")
}

func TestRuleKeepsItsStateWhenItMoves(t *testing.T) {
	r := rig.New(t, "")
	deliver := r.MustWatchDocs(rig.Docs{"b": named("x", "A")})
	r.Admits("A", 1, 2)
	deliver(rig.Docs{"a": named("x", "A"), "b": "flow: []"}.Update())
	rulesAre(r, "a x")
	r.Admits("A", 0, 1)

	// Copied first and deleted later, as when two files are saved in turn.
	unnamed := "flow: [{resource: A, rate: 1/h}]"
	for _, step := range []rig.Docs{{"b": unnamed}, {"a": unnamed, "b": unnamed}, {"a": unnamed}, {"a": unnamed, "c": unnamed}, {"c": unnamed}} {
		deliver(step.Update())
		r.Admits("A", 0, 1)
	}
}

func TestFailedWatchChangesNothing(t *testing.T) {
	deliverOnce := func(u datasource.Update) rig.SourceFunc {
		return func(_ context.Context, deliver datasource.Deliver) error {
			deliver(u)
			deliver(rig.Docs{"a": rig.LimitOn("A", 1)}.Update())
			return nil
		}
	}
	invalid := func([]byte) (rules.Set, error) { return rules.Set{Flow: []rules.Flow{{Resource: "A"}}}, nil }
	for cause, source := range map[string]rig.SourceFunc{
		"b:1:":             deliverOnce(rig.Docs{"a": rig.LimitOn("A", 1), "b": "flaw: []"}.Update()),
		"no rule document": deliverOnce(datasource.Update{}),
		"boom":             deliverOnce(datasource.Update{Err: rig.ErrBoom}),
		"own: ":            deliverOnce(datasource.Update{Documents: []datasource.Document{{Name: "own", Parse: invalid}}}),
		"stopped: boom":    func(context.Context, datasource.Deliver) error { return rig.ErrBoom },
		"without":          func(context.Context, datasource.Deliver) error { return nil },
		"deadline exceeded": func(ctx context.Context, deliver datasource.Deliver) error {
			time.Sleep(5*time.Second + 1)
			return deliverOnce(rig.Docs{"a": rig.LimitOn("A", 1)}.Update())(ctx, deliver)
		},
	} {
		rig.Bubble(t, cause, func(t *testing.T) {
			r := rig.New(t, "")
			check.Mentions(t, r.Watch(t.Context(), source), "custom", cause)
			time.Sleep(time.Second)
			rulesAre(r)
			check.Equal(t, "sources", len(r.Sources()), 0)
			r.MustLoad(rig.LimitOn("B", 1))
			rulesAre(r, "Load B: qps 1")
		})
	}
}

func TestWatchOutlivesItsContextButNotClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "")
		ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
		defer cancel()
		counter := rig.SourceFunc(func(ctx context.Context, deliver datasource.Deliver) error {
			for n := 1; ctx.Err() == nil; n++ {
				time.Sleep(6 * time.Second)
				deliver(rig.Docs{"a": rig.LimitOn("A", n)}.Update())
			}
			return ctx.Err()
		})
		check.Equal(t, "Watch", r.Watch(ctx, counter), nil)
		time.Sleep(13 * time.Second)
		r.Close()
		rulesAre(r, "a A: qps 3")
		check.Equal(t, "error", r.Sources()[0].Err, nil)
		check.Equal(t, "closed", errors.Is(r.Watch(t.Context(), counter), spillway.ErrClosed), true)
	})
}

func TestSourceThatStopsKeepsItsRules(t *testing.T) {
	for _, result := range []error{nil, rig.ErrBoom} {
		rig.Bubble(t, fmt.Sprint(result), func(t *testing.T) {
			r := rig.New(t, "")
			check.Equal(t, "Watch", r.Watch(t.Context(), rig.SourceFunc(func(_ context.Context, deliver datasource.Deliver) error {
				deliver(rig.Docs{"a": rig.LimitOn("A", 1)}.Update())
				return result
			})), nil)
			synctest.Wait()
			rulesAre(r, "a A: qps 1")
			check.Equal(t, "the error is shown", errors.Is(r.Sources()[0].Err, result), true)
		})
	}
}

func TestListenerMayCloseTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig.Rig
		closed := make(chan struct{})
		r = rig.New(t, "", spillway.OnEvent(func(e spillway.Event) {
			if e.Kind == spillway.RulesRefused && strings.Contains(e.Err.Error(), "boom") {
				r.Close()
				close(closed)
			}
		}))
		check.Equal(t, "Watch", r.Watch(t.Context(), rig.SourceFunc(func(_ context.Context, deliver datasource.Deliver) error {
			deliver(rig.Docs{"a": rig.LimitOn("A", 1)}.Update())
			deliver(datasource.Update{Err: rig.ErrBoom})
			return nil
		})), nil)
		<-closed
	})
}

func TestEventsOfASourceArriveInOrder(t *testing.T) {
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			r := rig.New(t, "")
			check.Equal(t, "Watch", r.Watch(t.Context(), rig.SourceFunc(func(_ context.Context, deliver datasource.Deliver) error {
				deliver(rig.Docs{"a": rig.LimitOn("A", 1)}.Update())
				deliver(rig.Docs{"a": rig.LimitOn("A", 2)}.Update())
				return nil
			})), nil)
			synctest.Wait()
			check.Equal(t, "the last version announced", r.EventsOf(spillway.RulesApplied)[1].Version, r.Sources()[0].Version)
		})
	}
}
