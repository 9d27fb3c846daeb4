package spillway_test

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

// hundredAtOnce are rules of each algorithm that admit 100 calls at once, and
// then 100 a second.
var hundredAtOnce = map[string]string{
	"sliding-window": "qps: 100",
	"fixed-window":   "qps: 100, algorithm: fixed-window",
	"token-bucket":   "qps: 100, algorithm: token-bucket",
	"leaky-bucket":   "qps: 100, algorithm: leaky-bucket, burst: 99",
}

func flowRule(fields string) string { return "flow: [{resource: A, " + fields + "}]" }

func TestContentionLetsNoExtraCallsThrough(t *testing.T) {
	for name, rule := range hundredAtOnce {
		bubble(t, name+", frozen clock", func(t *testing.T) {
			r := newRig(t, flowRule(rule))
			equal(t, "passed", together(64, func() int { return r.offer("A", 1000, nil) }), 100)
			stats := r.Stats("A")
			equal(t, "counted", [3]int64{stats.Passed, stats.Blocked, stats.InFlight}, [3]int64{100, 63_900, 0})
			equal(t, "blocked by the rule", r.Rules()[0].Blocked, 63_900)
		})
		bubble(t, name+", moving clock", func(t *testing.T) {
			r := newRig(t, flowRule(rule))
			var turn atomic.Int64
			passed := together(64, func() (passed int) {
				time.Sleep(time.Duration(turn.Add(1)%10) * time.Millisecond)
				for range 1000 {
					passed += r.offer("A", 1, nil)
					time.Sleep(10 * time.Millisecond)
				}
				return passed
			})
			if passed < 1000 || passed > 1100 {
				t.Errorf("%d calls passed in 10 s, want 1000 to 1100", passed)
			}
		})
	}

	// Limits this large are lent out to the processors.
	for _, algorithm := range []string{"sliding-window", "fixed-window"} {
		bubble(t, algorithm+", large limit", func(t *testing.T) {
			r := newRig(t, flowRule("qps: 20000, algorithm: "+algorithm))
			for range 3 {
				equal(t, "passed", together(16, func() int { return r.offer("A", 2000, nil) }), 20_000)
				time.Sleep(1010 * time.Millisecond)
			}
		})
	}

	t.Run("concurrency", func(t *testing.T) {
		r := newRig(t, flowRule("concurrency: 20"))
		held := together(1000, func() int {
			if _, err := r.Entry(t.Context(), "A"); err != nil {
				return 0
			}
			return 1
		})
		equal(t, "admitted", held, 20)
		equal(t, "InFlight", r.Stats("A").InFlight, 20)
	})
}

func TestConcurrencyIsExactUnderChurn(t *testing.T) {
	t.Run("never above the limit", func(t *testing.T) {
		r := newRig(t, flowRule("concurrency: 3"))
		var inside atomic.Int64
		together(32, func() int {
			for i := range 2000 {
				weight := 1 + i%2
				if e, err := r.Entry(t.Context(), "A", entry.Weight(weight)); err == nil {
					if inside.Add(int64(weight)) > 3 || r.Stats("A").InFlight > 3 {
						t.Error("more than 3 permits in flight")
					}
					inside.Add(-int64(weight))
					e.Exit()
				}
			}
			return 0
		})
		r.hold("A", 3, 5)
	})
	t.Run("no refusal below it", func(t *testing.T) {
		r := newRig(t, flowRule("concurrency: 4"))
		equal(t, "passed", together(4, func() int { return r.offer("A", 50_000, nil) }), 200_000)
	})
}

func TestNoDoubleAllowanceAtAWindowEdge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("qps: 100"))
		time.Sleep(990 * time.Millisecond)
		r.admits("A", 100, 100)
		time.Sleep(20 * time.Millisecond)
		r.admits("A", 0, 100)
	})
}

func TestNoRefusalBelowTheLimit(t *testing.T) {
	for name, rule := range hundredAtOnce {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, flowRule(rule))
			for range 80 * 60 {
				r.admits("A", 1, 1)
				time.Sleep(time.Second / 80)
			}
		})
	}
}

func TestZeroLimitBlocksEverythingAndCanBeUndone(t *testing.T) {
	for _, rule := range []string{
		"qps: %d",
		"qps: %d, algorithm: fixed-window",
		"qps: %d, burst: 5",
		"qps: 5, algorithm: token-bucket, burst: %d",
		"qps: %d, algorithm: leaky-bucket",
		"concurrency: %d",
		"qps: %d, wait: 1m",
		"qps: %d, wait: 1m, algorithm: fixed-window",
		"qps: %d, wait: 1m, algorithm: leaky-bucket, warm_up: 1s",
		"concurrency: %d, wait: 1m",
		"qps: %d, per: user",
		"qps: %d, per: user, burst: 5, wait: 1m",
		"concurrency: %d, per: user",
	} {
		bubble(t, rule, func(t *testing.T) {
			r, start := newRig(t, flowRule(fmt.Sprintf(rule, 0))), time.Now()
			r.admits("A", 0, 10)
			time.Sleep(time.Hour)
			r.admits("A", 0, 10)
			equal(t, "time passed", time.Since(start), time.Hour)
			if block := r.blocks("A"); !block.Permanent || block.RetryAfter != 0 {
				t.Errorf("block = %+v, want a permanent one", block)
			}
			r.load(flowRule(fmt.Sprintf(rule, 5)))
			time.Sleep(time.Second)
			r.admits("A", 1, 1)
		})
	}
}

func TestBlockedCallSpendsNothing(t *testing.T) {
	const tight = "{resource: A, name: tight, rate: 2/s}"
	for _, wide := range []string{
		"{resource: A, name: wide, rate: 10/h}",
		"{resource: A, name: wide, rate: 10/h, algorithm: fixed-window}",
		"{resource: A, name: wide, rate: 10/h, algorithm: token-bucket}",
		"{resource: A, name: wide, rate: 10/h, algorithm: leaky-bucket, burst: 9}",
	} {
		for _, order := range []string{tight + "," + wide, wide + "," + tight} {
			bubble(t, order, func(t *testing.T) {
				r := newRig(t, "flow: ["+order+", {resource: A, concurrency: 50}]")
				for range 5 {
					equal(t, "passed", together(8, func() int { return r.offer("A", 50, nil) }), 2)
					time.Sleep(time.Second)
				}
				equal(t, "rule", r.blocks("A").Rule, "wide")
				for _, rule := range r.Rules() {
					equal(t, rule.Name+" has permits in use", rule.Used > 0, rule.Name == "wide")
				}
				equal(t, "Failed", r.Stats("A").Failed, 0)
			})
		}
	}
}

func TestRetryAfterIsTrue(t *testing.T) {
	for _, c := range []struct {
		rule   string
		weight int
		want   time.Duration
	}{
		{"qps: 3", 1, time.Second},
		{"qps: 0.5", 1, 2 * time.Second},
		{"rate: 3/min, algorithm: fixed-window", 1, time.Minute - 250*time.Millisecond},
		{"qps: 3, burst: 3", 1, 334 * time.Millisecond},
		{"qps: 3, burst: 3", 3, time.Second},
		{"rate: 7/730ms, algorithm: leaky-bucket", 1, 105 * time.Millisecond},
		{"qps: 10, algorithm: leaky-bucket", 50, 5 * time.Second},
	} {
		bubble(t, fmt.Sprint(c.rule, ", weight ", c.weight), func(t *testing.T) {
			time.Sleep(250 * time.Millisecond) // fixed windows follow the calendar, not the Guard
			r := newRig(t, flowRule(c.rule))
			weight := entry.Weight(c.weight)
			for r.call("A", nil, weight) == nil {
				continue
			}
			first := r.call("A", nil, weight)
			equal(t, "block", *first, entry.BlockError{
				Resource: "A", Rule: r.Rules()[0].Name, Reason: entry.ReasonRate, RetryAfter: c.want,
			})

			time.Sleep(c.want - time.Millisecond)
			equal(t, "RetryAfter just before", r.blocks("A", weight).RetryAfter, time.Millisecond)
			equal(t, "RetryAfter of the first error", first.RetryAfter, c.want)
			time.Sleep(time.Millisecond)
			equal(t, "block on time", r.call("A", nil, weight), nil)
		})
	}
}

func TestWeights(t *testing.T) {
	for _, rule := range []string{"qps: 10", "qps: 10, algorithm: fixed-window", "qps: 10, burst: 10", "concurrency: 10"} {
		bubble(t, rule, func(t *testing.T) {
			r := newRig(t, flowRule(rule))
			equal(t, "11 is permanent", r.blocks("A", entry.Weight(11)).Permanent, true)
			equal(t, "MaxInt is permanent", r.blocks("A", entry.Weight(math.MaxInt)).Permanent, true)
			r.hold("A", 2, 3, entry.Weight(4))
			equal(t, "4 is permanent", r.blocks("A", entry.Weight(4)).Permanent, false)
			r.hold("A", 2, 3)
			r.hold("A", 5, 5, entry.Weight(0))
			equal(t, "Used", r.Rules()[0].Used, 10)
		})
	}
	bubble(t, "the heaviest call on a leaky bucket", func(t *testing.T) {
		r := newRig(t, flowRule("rate: 1/day, algorithm: leaky-bucket"))
		r.hold("A", 1, 2, entry.Weight(math.MaxInt))
		if got := r.blocks("A").RetryAfter; got < 100*365*24*time.Hour {
			t.Errorf("RetryAfter = %v, want over a century", got)
		}
	})
}

func TestNoSecondHoldsMoreThanTheLimit(t *testing.T) {
	for _, limit := range []int{7, 100, 101, 5000} {
		bubble(t, fmt.Sprint(limit), func(t *testing.T) {
			r := newRig(t, flowRule(fmt.Sprint("qps: ", limit)))
			var mu sync.Mutex
			var starts []time.Time
			var turn atomic.Int64
			together(4, func() int {
				pause := time.Duration(turn.Add(1)) * 1700 * time.Microsecond
				for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(pause) {
					for range r.offer("A", 1+limit/300, nil) {
						mu.Lock()
						starts = append(starts, time.Now())
						mu.Unlock()
					}
				}
				return 0
			})
			for i := limit; i < len(starts); i++ {
				if gap := starts[i].Sub(starts[i-limit]); gap < time.Second {
					t.Fatalf("%d calls started within %v", limit+1, gap)
				}
			}
			equal(t, "passed in 4 s", len(starts), 4*limit)
		})
	}
}

func TestTooHeavyIsPermanentWhateverElseIsFull(t *testing.T) {
	r := newRig(t, `flow:
  - {resource: A, rate: 6/day}
  - {resource: A, concurrency: 6}
  - {resource: A, rate: 1/h, algorithm: leaky-bucket}
  - {resource: A, rate: 100/h, burst: 4, name: small}`)
	r.hold("A", 1, 1, entry.Weight(4))
	block := r.blocks("A", entry.Weight(5))
	equal(t, "block", fmt.Sprint(block.Rule, " ", block.Permanent), "small true")
}

// A dawdler is a slot that takes its time, and then blocks the call.
type dawdler struct{ spy }

func (*dawdler) Enter(*entry.Call) (entry.Ticket, *entry.BlockError) {
	time.Sleep(7 * time.Millisecond)
	return 0, &entry.BlockError{}
}

func TestOverlappingBlockedCallsSpendNothing(t *testing.T) {
	for name, rule := range hundredAtOnce {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, flowRule(rule), spillway.WithSlot(new(dawdler)))
			var turn atomic.Int64
			together(50, func() int {
				time.Sleep(time.Duration(turn.Add(1)) * 100 * time.Microsecond)
				return r.offer("A", 200, nil)
			})
			status := r.Rules()[0]
			equal(t, "used, and blocked by the rule", fmt.Sprint(status.Used, status.Blocked), "0 0")
		})
	}
}
