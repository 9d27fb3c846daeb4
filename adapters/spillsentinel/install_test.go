package spillsentinel_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/flow"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestOldAndNewCallSitesShareState(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := rig.NewGuard(t, `flow: [{resource: "GET:/users/:id", qps: 10, per: arg.0}]`)
		install(t, guard)
		admits(t, "GET:/users/:id", 2, 2, api.WithBatchCount(3), api.WithArgs(7))

		e, err := guard.Entry(t.Context(), "GET:/users/:id", entry.Weight(3), entry.Attr("arg.0", "7"))
		check.Must(t, err)
		e.Exit()
		admits(t, "GET:/users/:id", 1, 5, api.WithArgs(7))
		admits(t, "GET:/users/:id", 5, 5, api.WithArgs(8))
	})
}

func TestEachStepCanBeTakenBack(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := rig.NewGuard(t, "flow: [{resource: A, qps: 2}]")
		second := func(want int) {
			t.Helper()
			admits(t, "A", want, 5)
			time.Sleep(time.Second)
		}
		second(5)
		replaced := install(t, guard)
		current := install(t, guard)
		second(2)
		check.MustBeSame(t, "passed, with two installs", guard.Stats("A").Passed, 2)
		replaced.Uninstall()
		second(2)
		current.Uninstall()
		second(5)
		install(t, guard, spillsentinel.WithShadow())
		second(5)
		install(t, guard)
		second(2)
	})
}

func TestCallExitsThroughTheGuardThatAdmittedIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		first, second := rig.NewGuard(t, ""), rig.NewGuard(t, "")
		install(t, first)
		e, _ := api.Entry("A")
		install(t, second)
		check.MustBeSame(t, "in flight", first.Stats("A").InFlight, 1)
		e.Exit()
		e.Exit()
		check.MustBeSame(t, "in flight after Exit", first.Stats("A").InFlight, 0)
		check.MustBeSame(t, "calls of the second Guard", second.Stats("A").Passed, 0)
	})
}

func TestInstallWhileCallsRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := rig.NewGuard(t, "flow: [{resource: A, concurrency: 2, per: arg.0}]")
		var callers sync.WaitGroup
		for i := range 4 {
			callers.Go(func() {
				for range 500 {
					call("A", nil, api.WithArgs(i%2))
				}
			})
		}
		callers.Go(func() {
			for range 500 {
				spillsentinel.Install(guard, spillsentinel.WithShadow())
				spillsentinel.Install(guard).Uninstall()
			}
		})
		callers.Wait()
		check.MustBeSame(t, "in flight", guard.Stats("A").InFlight, 0)
	})
}

func TestChainOfTheProgramsOwn(t *testing.T) {
	bubble(t, func(t *testing.T) {
		install(t, rig.NewGuard(t, "flow: [{resource: A, qps: 2}]"))
		own := api.BuildDefaultSlotChain()
		admits(t, "A", 5, 5, api.WithSlotChain(own))
		own.AddRuleCheckSlot(spillsentinel.Slot())
		admits(t, "A", 2, 5, api.WithSlotChain(own))
	})
}

func TestBlocksHaveSentinelsTypes(t *testing.T) {
	for document, want := range map[string]base.BlockType{
		"flow: [{name: r, resource: A, qps: 0}]":                   base.BlockTypeFlow,
		"flow: [{name: r, resource: A, qps: 0, per: arg.0}]":       base.BlockTypeFlow,
		"flow: [{name: r, resource: A, concurrency: 0}]":           base.BlockTypeIsolation,
		"degrade: [{name: r, resource: A, error_count: 1}]":        base.BlockTypeCircuitBreaking,
		"degrade: [{name: r, resource: A, switched_off: true}]":    base.BlockTypeCircuitBreaking,
		"access: [{name: r, resource: A, deny: {arg.0: mallory}}]": base.BlockTypeUnknown,
	} {
		bubble(t, func(t *testing.T) {
			install(t, rig.NewGuard(t, document))
			call("A", errBoom)
			block := attempt("A", nil, api.WithArgs("mallory"))
			if block == nil {
				t.Fatalf("%s: not blocked", document)
			}
			call("B", nil) // reuses Sentinel's pooled result
			check.MustBeSame(t, document, block.BlockType(), want)
			check.MustBeSame(t, "text", block.Error(), "SentinelBlockError: "+want.String()+", message: r")
			check.MustBeSame(t, "rule", block.TriggeredRule().String(), "r")
			check.MustBeSame(t, "resource", block.TriggeredRule().ResourceName(), "A")
			check.MustBeSame(t, "value", block.TriggeredValue().(*entry.BlockError).Rule, "r")
		})
	}
}

// A spy is a custom slot that reads attributes, notes outcomes, and may block.
type spy struct {
	attrs    map[string]string
	outcomes []entry.Outcome
	block    *entry.BlockError
}

func (s *spy) Enter(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	for name := range s.attrs {
		s.attrs[name] = c.Attr(name)
	}
	return 0, s.block
}

func (s *spy) Exit(_ *entry.Call, _ entry.Ticket, o entry.Outcome) {
	s.outcomes = append(s.outcomes, o)
}

func TestOverloadIsASystemBlock(t *testing.T) {
	bubble(t, func(t *testing.T) {
		install(t, rig.NewGuard(t, "", spillway.WithSlot(&spy{block: &entry.BlockError{Reason: entry.ReasonOverload}})))
		check.MustBeSame(t, "type", attempt("A", nil).BlockType(), base.BlockTypeSystemFlow)
	})
}

func TestAttributes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		want := map[string]string{
			"arg.0": "ann", "arg.1": "-7", "arg.2": "", "arg.3": "1.5", "arg.4": "1s", "arg.5": "1099511627776", "arg.6": "true",
			"arg.7": "", "arg.-1": "true", "arg.-7": "ann", "arg.-8": "", "arg.x": "attached",
			"tenant": "42", "header.x-plan": "free", "3": "", "direction": "inbound",
		}
		s := &spy{attrs: make(map[string]string)}
		for name := range want {
			s.attrs[name] = ""
		}
		install(t, rig.NewGuard(t, "", spillway.WithSlot(s)))
		call("A", nil, api.WithTrafficType(base.Inbound), api.WithArgs("ann", -7, nil, 1.5, time.Second, int64(1<<40), true),
			api.WithAttachments(map[any]any{"tenant": uint8(42), "header.X-Plan": "free", "arg.x": "attached", 3: "no name", "direction": "up"}))
		check.MustBeSame(t, "attributes", s.attrs, want)

		call("A", nil)
		for name, value := range s.attrs {
			check.MustBeSame(t, name+" of a bare call", value, "")
		}
	})
}

type countedArgument struct{ spelled *int }

func (a countedArgument) String() string { *a.spelled++; return "x" }

func TestArgumentsAreSpelledOnlyForARule(t *testing.T) {
	bubble(t, func(t *testing.T) {
		install(t, rig.NewGuard(t, "flow: [{resource: A, qps: 1, per: arg.1}]"))
		var first, second int
		call("A", nil, api.WithArgs(countedArgument{&first}, countedArgument{&second}))
		check.MustBeSame(t, "spellings", []int{first, second}, []int{0, 1})
	})
}

func TestOutcomes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := new(spy)
		install(t, rig.NewGuard(t, "", spillway.WithSlot(s)))
		call("A", nil)
		call("A", errBoom)
		e, _ := api.Entry("A")
		e.Exit(base.WithError(errBoom))
		call("A", context.Canceled)
		load(t, flow.LoadRules, &flow.Rule{Resource: "A"})
		call("A", nil)
		check.MustBeSame(t, "outcomes", s.outcomes, []entry.Outcome{entry.Succeeded, entry.Failed, entry.Failed, entry.Canceled, entry.Blocked})
	})
}

func TestLaterSlotsBlockGivesThePermitsBack(t *testing.T) {
	for _, limit := range []string{"qps: 3", "qps: 3, counts: calls", "qps: 3, burst: 3", "qps: 3, per: arg.0", "concurrency: 3"} {
		bubble(t, func(t *testing.T) {
			guard := rig.NewGuard(t, "flow: [{resource: A, "+limit+"}]")
			install(t, guard)
			load(t, flow.LoadRules, &flow.Rule{Resource: "A"})
			for range 10 {
				if _, own := attempt("A", nil).TriggeredRule().(*flow.Rule); !own {
					t.Fatalf("%s: the Guard has run out of permits", limit)
				}
			}
			check.Must(t, flow.ClearRules())
			admits(t, "A", 3, 3)
			check.MustBeSame(t, "failed", guard.Stats("A").Failed, 0)
		})
	}
}

func TestCallWaitsUntilItsTurnOrClose(t *testing.T) {
	bubble(t, func(t *testing.T) {
		guard := rig.NewGuard(t, "flow: [{resource: A, qps: 10, algorithm: leaky-bucket, wait: 1s}]")
		install(t, guard)
		start := time.Now()
		admits(t, "A", 3, 3)
		check.MustBeSame(t, "time for three calls", time.Since(start), 200*time.Millisecond)

		var block atomic.Pointer[base.BlockError]
		go func() { block.Store(attempt("A", nil)) }()
		synctest.Wait()
		guard.Close()
		synctest.Wait()
		check.MustBeSame(t, "the waiter's error", block.Load().Error(), "SentinelBlockError: BlockTypeFlowControl, message: (the guard is closed)")
	})
}
