package breakers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestBreakerOpensOnTheLastCall(t *testing.T) {
	for _, c := range []struct{ rule, script string }{
		{"error_ratio: 50%", "FFFFFFFFFF.........."},
		{"error_ratio: 50%, min_calls: 4", "...FFF"},
		{"error_ratio: 30%, min_calls: 10", ".......FFF"},
		{"error_ratio: 100%, min_calls: 2", "FF"},
		{"error_ratio: 50%, min_calls: 2", "....... FF ."},
		{"error_count: 3", "F......F..F"},
		{"error_count: 3", "FF  FF F"},
		{"error_count: 3, window: 11s", "FF  F"},
		{"error_count: 2, min_calls: 5", "FFF.."},
		{"error_count: 2, error_ratio: 10%", "F...F"},
		{"consecutive_errors: 3", "FF.FF.FCIF   F"},
		{"slow_ratio: 50%, slow_after: 100ms, min_calls: 4", "..FSSS"},
		{"slow_ratio: 50%, slow_after: 100ms, min_calls: 4", "..CCLL"},
		{"error_ratio: 50%, min_calls: 2", "ICICICFLLLL."},
	} {
		rig.Bubble(t, c.rule+" "+c.script, func(t *testing.T) {
			r := rig.New(t, rig.DegradeRule(c.rule))
			r.Play(c.script)
			check.Equal(t, "block", r.Blocks("A"), entry.BlockError{
				Resource: "A", Rule: r.Rules()[0].Name, Reason: entry.ReasonBreaker, RetryAfter: 5 * time.Second,
			})
		})
	}
}

func TestBreakerCountsEverySuccessUnderContention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_ratio: 20%"))
		rig.Together(16, func(int) int { return r.Offer("A", 1000, nil) })
		check.Equal(t, "failures until it opened", r.Offer("A", 5000, rig.ErrBoom), 4000)
	})
}

func TestBreakerBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1, open_for: 2s, max_open_for: 11s"))
		for range 2 {
			for _, seconds := range []time.Duration{2, 4, 8, 11, 11} {
				r.Play("F")
				check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, seconds*time.Second)
				time.Sleep(seconds * time.Second)
			}
			r.Play(".")
		}
	})
}

func TestProbes(t *testing.T) {
	rig.Bubble(t, "all must succeed", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 2, probes: 3"))
		r.Play("FF ..F ..")
		r.BreakersAre(degrade.HalfOpen)
		last := r.Hold("A", 1, 5)
		check.Equal(t, "RetryAfter while probing", r.Blocks("A").RetryAfter, 0)
		rig.ExitAll(last)
		r.Play("F")
		r.BreakersAre(degrade.Closed)
	})
	rig.Bubble(t, "a slow one fails", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("slow_ratio: 1, slow_after: 100ms, min_calls: 1"))
		r.Play("S S L")
		r.BreakersAre(degrade.Open)
	})
	rig.Bubble(t, "a lost one is not for ever", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1, probes: 3"))
		r.Play("F ")
		admitted := rig.Together(200, func(int) int {
			if _, err := r.Entry(t.Context(), "A"); err != nil {
				return 0
			}
			return 1
		})
		check.Equal(t, "probes", admitted, 3)
		time.Sleep(10*time.Second - 1)
		r.Blocks("A")
		time.Sleep(6 * time.Second)
		r.Play("...")
		r.BreakersAre(degrade.Closed)
	})
	rig.Bubble(t, "a late one still counts", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1"))
		r.Play("F ")
		late := r.Hold("A", 1, 2)
		time.Sleep(time.Minute)
		r.Hold("A", 1, 2)
		rig.ExitAll(late)
		r.BreakersAre(degrade.Closed)
	})
	rig.Bubble(t, "an earlier call has no say", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1"))
		early := r.Hold("A", 2, 2)
		r.Play("F ")
		probe := r.Hold("A", 1, 1)
		early[0].Exit()
		r.BreakersAre(degrade.HalfOpen)
		rig.ExitAll(probe)
		early[1].Fail(rig.ErrBoom)
		early[1].Exit()
		r.BreakersAre(degrade.Closed)
	})
}

func TestBlockedProbeDoesNotStrandTheBreaker(t *testing.T) {
	for _, counts := range [][2]int{{1, 2}, {2, 1}} { // the lower count comes first in the chain
		rig.Bubble(t, fmt.Sprint("by another breaker ", counts), func(t *testing.T) {
			r := rig.New(t, fmt.Sprintf(`degrade:
  - {resource: A, error_count: %d, min_calls: 2, open_for: 10s}
  - {resource: A, error_count: %d, min_calls: 2, open_for: 20s}`, counts[0], counts[1]))
			r.Play("FF")
			time.Sleep(11 * time.Second)
			check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, 9*time.Second)
			time.Sleep(10 * time.Second)
			r.Play(".")
			r.BreakersAre(degrade.Closed, degrade.Closed)
		})
	}
	rig.Bubble(t, "by a concurrency limit", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1")+"\n"+rig.FlowRule("concurrency: 2"))
		held := r.Hold("A", 1, 1)
		r.Play("F ")
		check.Equal(t, "reason", r.Blocks("A", entry.Weight(2)).Reason, entry.ReasonConcurrency)
		rig.ExitAll(held)
		r.Play(".")
		r.BreakersAre(degrade.Closed)
	})
}

func TestHangingUpIsNeitherFailureNorSuccess(t *testing.T) {
	for _, excuse := range []error{context.Canceled, &entry.BlockError{}} {
		rig.Bubble(t, excuse.Error(), func(t *testing.T) {
			r := rig.New(t, rig.DegradeRule("error_ratio: 50%, min_calls: 10"))
			wrapped := fmt.Errorf("query: %w", excuse)
			r.Offer("A", 100, wrapped)
			r.BreakersAre(degrade.Closed)
			r.Play("FFFFFFFFFF")
			r.BreakersAre(degrade.Open)
			check.Equal(t, "Failed", r.Stats("A").Failed, 10)

			time.Sleep(5 * time.Second)
			check.Equal(t, "probes", r.Offer("A", 3, wrapped), 3)
			r.BreakersAre(degrade.HalfOpen)
		})
	}
}

func TestListenerMayCallBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		document := rig.DegradeRule("error_count: 5")
		var r *rig.Rig
		var mu sync.Mutex
		var seen []degrade.State
		r = rig.New(t, document, spillway.OnEvent(func(e spillway.Event) {
			if e.Kind != spillway.BreakerChanged {
				return
			}
			mu.Lock()
			seen = append(seen, e.To)
			mu.Unlock()
			r.Rules()
			r.Stats("A")
			r.Offer("A", 1, nil)
			r.MustLoad(document + "\n" + rig.FlowRule(fmt.Sprint("qps: ", 100_000+int(e.To))))
		}))

		rig.Together(16, func(int) int { return r.Offer("A", 100, rig.ErrBoom) })
		time.Sleep(5 * time.Second)
		rig.Together(16, func(int) int { return r.Offer("A", 100, nil) })

		if want := []degrade.State{degrade.Open, degrade.HalfOpen, degrade.Closed}; !slices.Equal(seen, want) {
			t.Errorf("the listener saw %v, want %v", seen, want)
		}
		check.Equal(t, "warnings", r.Logs.FilterMessage("breaker changed").FilterFieldKey("open_for").Len(), 1)
	})
}

func TestSlowListenerIsNotTheCallsLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("slow_ratio: 1, slow_after: 100ms, min_calls: 1")+"\n"+rig.FlowRule("qps: 1"),
			spillway.OnEvent(func(e spillway.Event) {
				if e.To == degrade.HalfOpen {
					time.Sleep(900 * time.Millisecond)
				}
			}))
		r.Play("S .")
		r.BreakersAre(degrade.Closed)
		check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, time.Second)
	})
}

func TestListenerRunsAfterPermitsAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig.Rig
		passed := 0
		r = rig.New(t, rig.DegradeRule("error_count: 1")+"\n"+rig.FlowRule("concurrency: 1"), spillway.OnEvent(func(e spillway.Event) {
			if e.From == degrade.HalfOpen {
				passed += r.Offer("A", 1, nil)
			}
		}))
		r.Play("F .")
		check.Equal(t, "the listener's calls that passed", passed, 1)
	})
}

func TestListenerPanicIsContained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1"), spillway.OnEvent(func(spillway.Event) { panic("listener") }))
		r.Play("F .")
		check.Equal(t, "changes", len(r.EventsOf(spillway.BreakerChanged)), 3)
		check.Equal(t, "logged", r.Logs.FilterMessage("event listener panicked").Len(), 4)
	})
}

func TestOffSwitch(t *testing.T) {
	rig.Bubble(t, "alone", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("name: off, switched_off: true"))
		check.Equal(t, "block", r.Blocks("A", entry.Weight(0)), entry.BlockError{
			Resource: "A", Rule: "off", Reason: entry.ReasonSwitchedOff, Permanent: true,
		})
		r.MustLoad(rig.DegradeRule("name: off, switched_off: false"))
		check.Equal(t, "passed", r.Offer("A", 100, rig.ErrBoom), 100)
	})
	rig.Bubble(t, "on a breaker, which keeps its state", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1"))
		r.Play("F")
		r.MustLoad(rig.DegradeRule("error_count: 1, switched_off: true"))
		check.Equal(t, "reason", r.Blocks("A").Reason, entry.ReasonSwitchedOff)
		r.MustLoad(rig.DegradeRule("error_count: 1"))
		check.Equal(t, "reason", r.Blocks("A").Reason, entry.ReasonBreaker)
	})
}

func TestProbeThatWaited(t *testing.T) {
	rig.PlainAndKeyed(t, "is timed to its own end", func(t *testing.T, more string) {
		r := rig.New(t, `
flow: [{resource: A, rate: 1/10s, wait: 1m}]
degrade: [{resource: A, consecutive_errors: 1, slow_ratio: 50%, slow_after: 1s, open_for: 5s`+more+`}]`)
		r.Offer("A", 1, rig.ErrBoom)
		rig.Advance(5 * time.Second)
		probe := r.Start()
		rig.Advance(7 * time.Second)
		rig.Expect("admitted 5s", probe)
		probe.Exit()

		block := r.Blocks("A")
		check.Equal(t, "reason after a slow probe", block.Reason, entry.ReasonBreaker)
		check.Equal(t, "RetryAfter", block.RetryAfter, 5*time.Second)
	})
}
