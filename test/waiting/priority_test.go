package waiting

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestConcurrencyQueueServesByPriorityThenArrival(t *testing.T) {
	rig.PlainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		r := rig.New(t, rig.FlowRule("concurrency: 1, wait: 1m"+more))
		c := []*rig.Caller{r.Start(), r.Start(rig.Low), r.Start(), r.Start(rig.High), r.Start(), r.Start(rig.High)}
		for _, i := range []int{0, 3, 5, 2, 4} {
			rig.Advance(time.Second)
			c[i].Exit()
		}
		rig.Expect("admitted 0s, admitted 5s, admitted 3s, admitted 1s, admitted 4s, admitted 2s", c...)
	})
}

func TestFullConcurrencyQueueDropsItsNewestLowestWaiter(t *testing.T) {
	rig.PlainAndKeyed(t, "concurrency", func(t *testing.T, more string) {
		r := rig.New(t, rig.FlowRule("name: r, concurrency: 1, wait: 1m, queue: 3"+more))
		r.Start()
		c := []*rig.Caller{r.Start(rig.Low), r.Start(rig.Low), r.Start(), r.Start(rig.Low)}
		rig.Expect("waiting, waiting, waiting, concurrency 0s", c...)
		rig.Advance(time.Second)
		c = append(c[:3], r.Start(rig.High))
		rig.Expect("waiting, concurrency 1s, waiting, waiting", c...)
		c = append(c, r.Start(), r.Start())
		rig.Expect("concurrency 1s, concurrency 1s, waiting, waiting, waiting, concurrency 0s", c...)
		check.Equal(t, "Blocked", r.Rule("r").Blocked, 4)
	})
}

func TestRateQueueGoesByArrival(t *testing.T) {
	rig.EachRate(t, func(t *testing.T, rule string) {
		r := rig.New(t, rig.FlowRule("wait: 1m, queue: 2, "+rule))
		callers := []*rig.Caller{r.Start(), r.Start(rig.Low), r.Start(rig.High), r.Start(rig.High)}
		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, admitted 1s, admitted 2s, rate 0s", callers...)
	})
}

func TestPriorityRules(t *testing.T) {
	// The whole limit is reserved, so only High calls pass.
	r := rig.New(t, rig.FlowRule("concurrency: 1, reserve: 100%")+`
priority:
  - {resource: A, level: low, when: {user: bot}}
  - {resource: "*", level: high, when: {plan: paid}}
  - {resource: B, level: high}`)
	normal := entry.Priority(entry.Normal)
	for name, c := range map[string]struct {
		inherited, own []entry.Option
		high           bool
	}{
		"no rule matches":           {nil, rig.Attrs("plan=free"), false},
		"a rule matches":            {nil, rig.Attrs("plan=paid"), true},
		"by the context":            {rig.Attrs("plan=paid"), nil, true},
		"the highest wins":          {nil, rig.Attrs("plan=paid user=bot"), true},
		"the call's own is kept":    {nil, append(rig.Attrs("plan=paid"), normal), false},
		"the context's is kept":     {[]entry.Option{rig.High}, rig.Attrs("user=bot"), true},
		"the call's beats the rest": {[]entry.Option{rig.High}, []entry.Option{normal}, false},
	} {
		e, err := r.Entry(entry.NewContext(t.Context(), c.inherited...), "A", c.own...)
		e.Exit()
		check.Equal(t, name+": is High", err == nil, c.high)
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
		rig.PlainAndKeyed(t, rule, func(t *testing.T, more string) {
			document := rig.FlowRule("name: r, reserve: 21%, " + rule + more) // rounded up to 3
			r := rig.New(t, document)
			check.Equal(t, "Remaining", r.MustUsage("r", "A").Remaining, 7)
			check.Equal(t, "Remaining for High", r.MustUsage("r", "A", rig.High).Remaining, 10)
			r.Hold("A", 4, 4, rig.Low)
			r.Hold("A", 3, 9)
			r.Hold("A", 3, 9, rig.High)

			rig.New(t, document).Hold("A", 10, 11, rig.High)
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
		rig.Bubble(t, fmt.Sprint(offered), func(t *testing.T) {
			r := rig.New(t, rig.FlowRule("qps: 100, algorithm: leaky-bucket, reserve: 20%, wait: 20ms"))
			var ordinary, urgent []*rig.Caller
			for i := range 5000 {
				if i*offered%5000 < offered {
					urgent = append(urgent, r.Start(rig.High))
				}
				if i%2 == 0 {
					ordinary = append(ordinary, r.Start())
				}
				time.Sleep(2 * time.Millisecond)
			}
			check.Between(t, "ordinary calls", admitted(ordinary), want.least, want.most)
			check.Between(t, "High calls", admitted(urgent), want.high*98/100, want.high+3)
		})
	}
}

func admitted(callers []*rig.Caller) (n int) {
	for _, c := range callers {
		if <-c.Done; c.Err == nil {
			n++
		}
	}
	return n
}

func TestHighCallPassesThoseWhoWaitBesideAReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 2, reserve: 50%, wait: 1m"))
		callers := []*rig.Caller{r.Start(), r.Start(), r.Start(rig.High), r.Start(rig.High)}
		rig.Advance(time.Minute)
		rig.Expect("admitted 0s, admitted 2s, admitted 0s, admitted 1s", callers...)
	})
}
