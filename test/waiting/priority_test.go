package spillway_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
)

func TestConcurrencyQueueServesByPriorityThenArrival(t *testing.T) {
	plainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		r := newRig(t, flowRule("concurrency: 1, wait: 1m"+more))
		c := []*caller{r.start(), r.start(low), r.start(), r.start(high), r.start(), r.start(high)}
		for _, i := range []int{0, 3, 5, 2, 4} {
			advance(time.Second)
			c[i].Exit()
		}
		expect("admitted 0s, admitted 5s, admitted 3s, admitted 1s, admitted 4s, admitted 2s", c...)
	})
}

func TestFullConcurrencyQueueDropsItsNewestLowestWaiter(t *testing.T) {
	plainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		r := newRig(t, flowRule("name: r, concurrency: 1, wait: 1m, queue: 3"+more))
		r.start()
		c := []*caller{r.start(low), r.start(low), r.start(), r.start(low)}
		expect("waiting, waiting, waiting, concurrency 0s", c...)
		advance(time.Second)
		c = append(c[:3], r.start(high))
		expect("waiting, concurrency 1s, waiting, waiting", c...)
		c = append(c, r.start(), r.start())
		expect("concurrency 1s, concurrency 1s, waiting, waiting, waiting, concurrency 0s", c...)
		equal(t, "Blocked", r.rule("r").Blocked, 4)
	})
}

func TestRateQueueGoesByArrival(t *testing.T) {
	eachRate(t, func(t *testing.T, rule string) {
		r := newRig(t, flowRule("wait: 1m, queue: 2, "+rule))
		callers := []*caller{r.start(), r.start(low), r.start(high), r.start(high)}
		advance(time.Minute)
		expect("admitted 0s, admitted 1s, admitted 2s, rate 0s", callers...)
	})
}

func TestPriorityRules(t *testing.T) {
	// The whole limit is reserved, so only High calls pass.
	r := newRig(t, flowRule("concurrency: 1, reserve: 100%")+`
priority:
  - {resource: A, level: low, when: {user: bot}}
  - {resource: "*", level: high, when: {plan: paid}}
  - {resource: B, level: high}`)
	normal := entry.Priority(entry.Normal)
	for name, c := range map[string]struct {
		inherited, own []entry.Option
		high           bool
	}{
		"no rule matches":           {nil, attrs("plan=free"), false},
		"a rule matches":            {nil, attrs("plan=paid"), true},
		"by the context":            {attrs("plan=paid"), nil, true},
		"the highest wins":          {nil, attrs("plan=paid user=bot"), true},
		"the call's own is kept":    {nil, append(attrs("plan=paid"), normal), false},
		"the context's is kept":     {[]entry.Option{high}, attrs("user=bot"), true},
		"the call's beats the rest": {[]entry.Option{high}, []entry.Option{normal}, false},
	} {
		e, err := r.Entry(entry.NewContext(t.Context(), c.inherited...), "A", c.own...)
		e.Exit()
		equal(t, name+": is High", err == nil, c.high)
	}
}

func TestReserveIsForHighCallsOnly(t *testing.T) {
	for _, rule := range []string{
		"qps: 10",
		"qps: 10, algorithm: fixed-window",
		"qps: 10, algorithm: token-bucket",
		"qps: 10, algorithm: leaky-bucket, burst: 9",
		"concurrency: 10",
	} {
		plainAndKeyed(t, rule, func(t *testing.T, more string) {
			document := flowRule("name: r, reserve: 21%, " + rule + more) // rounded up to 3
			r := newRig(t, document)
			equal(t, "Remaining", r.usage("r", "A").Remaining, 7)
			equal(t, "Remaining for High", r.usage("r", "A", high).Remaining, 10)
			r.hold("A", 4, 4, low)
			r.hold("A", 3, 9)
			r.hold("A", 3, 9, high)

			newRig(t, document).hold("A", 10, 11, high)
		})
	}
}

func TestReserveOfAnEvenPace(t *testing.T) {
	// For ten seconds, ordinary calls come at 250 a second, beside so many High ones.
	for offered, want := range map[int]struct{ least, most, high int }{
		0:    {790, 803, 0},
		100:  {700, 803, 100},
		5000: {0, 3, 1000},
	} {
		bubble(t, fmt.Sprint(offered), func(t *testing.T) {
			r := newRig(t, flowRule("qps: 100, algorithm: leaky-bucket, reserve: 20%, wait: 20ms"))
			var ordinary, urgent []*caller
			for i := range 5000 {
				if i*offered%5000 < offered {
					urgent = append(urgent, r.start(high))
				}
				if i%2 == 0 {
					ordinary = append(ordinary, r.start())
				}
				time.Sleep(2 * time.Millisecond)
			}
			between(t, "ordinary calls", admitted(ordinary), want.least, want.most)
			between(t, "High calls", admitted(urgent), want.high*98/100, want.high+3)
		})
	}
}

func admitted(callers []*caller) (n int) {
	for _, c := range callers {
		if <-c.done; c.err == nil {
			n++
		}
	}
	return n
}

func TestHighCallPassesThoseWhoWaitBesideAReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("qps: 2, reserve: 50%, wait: 1m"))
		callers := []*caller{r.start(), r.start(), r.start(high), r.start(high)}
		advance(time.Minute)
		expect("admitted 0s, admitted 2s, admitted 0s, admitted 1s", callers...)
	})
}
