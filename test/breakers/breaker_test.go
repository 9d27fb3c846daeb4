package spillway_test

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
)

func degradeRule(fields string) string { return "degrade: [{resource: A, " + fields + "}]" }

// breakersAre fails the test unless the degrade rules are in these states.
func (r *rig) breakersAre(want ...degrade.State) {
	r.t.Helper()
	var got []degrade.State
	for _, rule := range r.Rules() {
		if rule.Degrade != nil {
			got = append(got, rule.State)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("breakers are %v, want %v", got, want)
	}
}

// play makes the calls of a script, each of which must be admitted:
// . succeeds, F fails, S is slow, C is canceled, L is canceled late, I is
// ignored, and a space is a pause of 5 s.
func (r *rig) play(script string) {
	r.t.Helper()
	for _, step := range script {
		if step == ' ' {
			time.Sleep(5 * time.Second)
			continue
		}
		e := r.hold("A", 1, 1)[0]
		if step == 'S' || step == 'L' {
			time.Sleep(101 * time.Millisecond)
		}
		switch step {
		case 'F':
			e.Fail(errBoom)
		case 'C', 'L':
			e.Fail(context.Canceled)
		case 'I':
			e.Fail(errBoom)
			e.Ignore()
		}
		e.Exit()
	}
}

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
		bubble(t, c.rule+" "+c.script, func(t *testing.T) {
			r := newRig(t, degradeRule(c.rule))
			r.play(c.script)
			equal(t, "block", r.blocks("A"), entry.BlockError{
				Resource: "A", Rule: r.Rules()[0].Name, Reason: entry.ReasonBreaker, RetryAfter: 5 * time.Second,
			})
		})
	}
}

func TestBreakerCountsEverySuccessUnderContention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("error_ratio: 20%"))
		together(16, func() int { return r.offer("A", 1000, nil) })
		equal(t, "failures until it opened", r.offer("A", 5000, errBoom), 4000)
	})
}

func TestBreakerBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1, open_for: 2s, max_open_for: 11s"))
		for range 2 {
			for _, seconds := range []time.Duration{2, 4, 8, 11, 11} {
				r.play("F")
				equal(t, "RetryAfter", r.blocks("A").RetryAfter, seconds*time.Second)
				time.Sleep(seconds * time.Second)
			}
			r.play(".")
		}
	})
}

func TestProbes(t *testing.T) {
	bubble(t, "all must succeed", func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 2, probes: 3"))
		r.play("FF ..F ..")
		r.breakersAre(degrade.HalfOpen)
		last := r.hold("A", 1, 5)
		equal(t, "RetryAfter while probing", r.blocks("A").RetryAfter, 0)
		exitAll(last)
		r.play("F")
		r.breakersAre(degrade.Closed)
	})
	bubble(t, "a slow one fails", func(t *testing.T) {
		r := newRig(t, degradeRule("slow_ratio: 1, slow_after: 100ms, min_calls: 1"))
		r.play("S S L")
		r.breakersAre(degrade.Open)
	})
	bubble(t, "a lost one is not for ever", func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1, probes: 3"))
		r.play("F ")
		admitted := together(200, func() int {
			if _, err := r.Entry(t.Context(), "A"); err != nil {
				return 0
			}
			return 1
		})
		equal(t, "probes", admitted, 3)
		time.Sleep(10*time.Second - 1)
		r.blocks("A")
		time.Sleep(6 * time.Second)
		r.play("...")
		r.breakersAre(degrade.Closed)
	})
	bubble(t, "a late one still counts", func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1"))
		r.play("F ")
		late := r.hold("A", 1, 2)
		time.Sleep(time.Minute)
		r.hold("A", 1, 2)
		exitAll(late)
		r.breakersAre(degrade.Closed)
	})
	bubble(t, "an earlier call has no say", func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1"))
		early := r.hold("A", 2, 2)
		r.play("F ")
		probe := r.hold("A", 1, 1)
		early[0].Exit()
		r.breakersAre(degrade.HalfOpen)
		exitAll(probe)
		early[1].Fail(errBoom)
		early[1].Exit()
		r.breakersAre(degrade.Closed)
	})
}

func TestBlockedProbeDoesNotStrandTheBreaker(t *testing.T) {
	for _, counts := range [][2]int{{1, 2}, {2, 1}} { // the lower count comes first in the chain
		bubble(t, fmt.Sprint("by another breaker ", counts), func(t *testing.T) {
			r := newRig(t, fmt.Sprintf(`degrade:
  - {resource: A, error_count: %d, min_calls: 2, open_for: 10s}
  - {resource: A, error_count: %d, min_calls: 2, open_for: 20s}`, counts[0], counts[1]))
			r.play("FF")
			time.Sleep(11 * time.Second)
			equal(t, "RetryAfter", r.blocks("A").RetryAfter, 9*time.Second)
			time.Sleep(10 * time.Second)
			r.play(".")
			r.breakersAre(degrade.Closed, degrade.Closed)
		})
	}
	bubble(t, "by a concurrency limit", func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1")+"\n"+flowRule("concurrency: 2"))
		held := r.hold("A", 1, 1)
		r.play("F ")
		equal(t, "reason", r.blocks("A", entry.Weight(2)).Reason, entry.ReasonConcurrency)
		exitAll(held)
		r.play(".")
		r.breakersAre(degrade.Closed)
	})
}

func TestHangingUpIsNeitherFailureNorSuccess(t *testing.T) {
	for _, excuse := range []error{context.Canceled, &entry.BlockError{}} {
		bubble(t, excuse.Error(), func(t *testing.T) {
			r := newRig(t, degradeRule("error_ratio: 50%, min_calls: 10"))
			wrapped := fmt.Errorf("query: %w", excuse)
			r.offer("A", 100, wrapped)
			r.breakersAre(degrade.Closed)
			r.play("FFFFFFFFFF")
			r.breakersAre(degrade.Open)
			equal(t, "Failed", r.Stats("A").Failed, 10)

			time.Sleep(5 * time.Second)
			equal(t, "probes", r.offer("A", 3, wrapped), 3)
			r.breakersAre(degrade.HalfOpen)
		})
	}
}

func TestListenerMayCallBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		document := degradeRule("error_count: 5")
		var r *rig
		var mu sync.Mutex
		var seen []degrade.State
		r = newRig(t, document, spillway.OnEvent(func(e spillway.Event) {
			if e.Kind != spillway.BreakerChanged {
				return
			}
			mu.Lock()
			seen = append(seen, e.To)
			mu.Unlock()
			r.Rules()
			r.Stats("A")
			r.offer("A", 1, nil)
			r.load(document + "\n" + flowRule(fmt.Sprint("qps: ", 100_000+int(e.To))))
		}))

		together(16, func() int { return r.offer("A", 100, errBoom) })
		time.Sleep(5 * time.Second)
		together(16, func() int { return r.offer("A", 100, nil) })

		if want := []degrade.State{degrade.Open, degrade.HalfOpen, degrade.Closed}; !slices.Equal(seen, want) {
			t.Errorf("the listener saw %v, want %v", seen, want)
		}
		equal(t, "warnings", r.logs.FilterMessage("breaker changed").FilterFieldKey("open_for").Len(), 1)
	})
}

func TestSlowListenerIsNotTheCallsLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("slow_ratio: 1, slow_after: 100ms, min_calls: 1")+"\n"+flowRule("qps: 1"),
			spillway.OnEvent(func(e spillway.Event) {
				if e.To == degrade.HalfOpen {
					time.Sleep(900 * time.Millisecond)
				}
			}))
		r.play("S .")
		r.breakersAre(degrade.Closed)
		equal(t, "RetryAfter", r.blocks("A").RetryAfter, time.Second)
	})
}

func TestListenerRunsAfterPermitsAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		passed := 0
		r = newRig(t, degradeRule("error_count: 1")+"\n"+flowRule("concurrency: 1"), spillway.OnEvent(func(e spillway.Event) {
			if e.From == degrade.HalfOpen {
				passed += r.offer("A", 1, nil)
			}
		}))
		r.play("F .")
		equal(t, "the listener's calls that passed", passed, 1)
	})
}

func TestListenerPanicIsContained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1"), spillway.OnEvent(func(spillway.Event) { panic("listener") }))
		r.play("F .")
		equal(t, "changes", len(r.eventsOf(spillway.BreakerChanged)), 3)
		equal(t, "logged", r.logs.FilterMessage("event listener panicked").Len(), 4)
	})
}

func TestOffSwitch(t *testing.T) {
	bubble(t, "alone", func(t *testing.T) {
		r := newRig(t, degradeRule("name: off, switched_off: true"))
		equal(t, "block", r.blocks("A", entry.Weight(0)), entry.BlockError{
			Resource: "A", Rule: "off", Reason: entry.ReasonSwitchedOff, Permanent: true,
		})
		r.load(degradeRule("name: off, switched_off: false"))
		equal(t, "passed", r.offer("A", 100, errBoom), 100)
	})
	bubble(t, "on a breaker, which keeps its state", func(t *testing.T) {
		r := newRig(t, degradeRule("error_count: 1"))
		r.play("F")
		r.load(degradeRule("error_count: 1, switched_off: true"))
		equal(t, "reason", r.blocks("A").Reason, entry.ReasonSwitchedOff)
		r.load(degradeRule("error_count: 1"))
		equal(t, "reason", r.blocks("A").Reason, entry.ReasonBreaker)
	})
}

func TestProbeThatWaited(t *testing.T) {
	plainAndKeyed(t, "is timed to its own end", func(t *testing.T, more string) {
		r := newRig(t, `
flow: [{resource: A, rate: 1/10s, wait: 1m}]
degrade: [{resource: A, consecutive_errors: 1, slow_ratio: 50%, slow_after: 1s, open_for: 5s`+more+`}]`)
		r.offer("A", 1, errBoom)
		advance(5 * time.Second)
		probe := r.start()
		advance(7 * time.Second)
		expect("admitted 5s", probe)
		probe.Exit()

		block := r.blocks("A")
		equal(t, "reason after a slow probe", block.Reason, entry.ReasonBreaker)
		equal(t, "RetryAfter", block.RetryAfter, 5*time.Second)
	})
}
