package reloading

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

func TestReloadLeavesUntouchedRulesAsTheyWere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := rig.Parse(t, `
flow: [{resource: A, rate: 10/min}, {resource: C, concurrency: 3}]
degrade: [{resource: B, error_count: 1, open_for: 30s}]`)
		r := rig.New(t, "")
		check.Equal(t, "Load", r.Load(set), nil)
		r.Admits("A", 10, 10)
		r.Offer("B", 1, rig.ErrBoom)
		held := r.Hold("C", 3, 3)

		stop := rig.Meanwhile(16, func() {
			for _, resource := range []string{"A", "B", "C"} {
				if r.Call(resource, nil) == nil {
					t.Errorf("a call to %s passed", resource)
				}
			}
		})
		for i := range 1000 {
			slices.Reverse(set.Flow)
			next := set
			next.Flow = append(slices.Clone(set.Flow), rules.Flow{Resource: "D", Limit: rules.QPS(float64(i))})
			check.Equal(t, "Load", r.Load(next), nil)
		}
		stop()

		check.Equal(t, "breaker events", len(r.EventsOf(spillway.BreakerChanged)), 1)
		rig.ExitAll(held)
		r.Hold("C", 3, 5)
	})
}

func TestReloadKeepsUsedPermits(t *testing.T) {
	for _, rule := range []string{
		"rate: %d/min",
		"rate: %d/min, algorithm: fixed-window",
		"rate: %d/min, algorithm: token-bucket",
		"rate: 7/min, algorithm: token-bucket, burst: %d",
		"concurrency: %d",
	} {
		rig.Bubble(t, rule, func(t *testing.T) {
			r := rig.New(t, "")
			for _, step := range []struct{ limit, offered, want int }{
				{10, 6, 6},
				{8, 5, 2},
				{3, 5, 0},
				{0, 5, 0},
				{11, 5, 3},
				{5000, 100, 100},
				{111, 5, 0},
				{5000, 6000, 4889},
			} {
				r.MustLoad(rig.FlowRule(fmt.Sprintf(rule, step.limit)))
				r.Hold("A", step.want, step.offered)
			}
			check.Equal(t, "restarts", len(r.EventsOf(spillway.RuleRestarted)), 0)
		})
	}
	rig.Bubble(t, "a leaky bucket drains at the new rate", func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("rate: 1/min, algorithm: leaky-bucket"))
		r.Admits("A", 1, 2)
		time.Sleep(30 * time.Second)
		r.MustLoad(rig.FlowRule("rate: 60/min, algorithm: leaky-bucket"))
		check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, 500*time.Millisecond)
	})
}

func TestNewLimitHoldsAtOnce(t *testing.T) {
	for _, c := range []struct {
		rules []string // the first is used up
		want  time.Duration
	}{
		{[]string{"qps: 5000, burst: 5000", "qps: 10, burst: 10"}, 100 * time.Millisecond},
		{[]string{"qps: 5000, burst: 4999, algorithm: leaky-bucket", "qps: 10, algorithm: leaky-bucket"}, 100 * time.Millisecond},
		{[]string{"qps: 0.01, algorithm: fixed-window", "qps: 1, algorithm: fixed-window"}, time.Second},
		{[]string{"qps: 0.01, algorithm: fixed-window", "qps: 0, algorithm: fixed-window", "qps: 0.01, algorithm: fixed-window"}, 100 * time.Second},
	} {
		rig.Bubble(t, fmt.Sprint(c.rules), func(t *testing.T) {
			r := rig.New(t, rig.FlowRule(c.rules[0]))
			r.Offer("A", 5000, nil)
			for _, rule := range c.rules[1:] {
				r.MustLoad(rig.FlowRule(rule))
			}
			check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, c.want)
		})
	}
	rig.Bubble(t, "what a lowered burst has no room for drains at the old rate", func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 100, burst: 1000"))
		r.Admits("A", 1000, 1000)
		r.MustLoad(rig.FlowRule("qps: 1, burst: 10"))
		time.Sleep(2 * time.Second)
		r.MustLoad(rig.FlowRule("qps: 100, burst: 1000"))
		r.Admits("A", 202, 1000)
	})
	rig.Bubble(t, "a limit of 0 keeps a stretched window", func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 0.01"))
		r.Admits("A", 1, 1)
		r.MustLoad(rig.FlowRule("qps: 0"))
		time.Sleep(10 * time.Second)
		r.MustLoad(rig.FlowRule("qps: 0.01"))
		check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, 90*time.Second)
	})
}

func TestChangingLimitsIsExactUnderContention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, "flow: [{resource: A, qps: 1}, {resource: A, concurrency: 1}]")
		stop := rig.Meanwhile(8, func() { r.Offer("A", 1, nil) })
		for i := range 300 {
			r.MustLoad(fmt.Sprintf("flow: [{resource: A, qps: %d}, {resource: A, concurrency: %d}]", 5000-i%2*4000, i%5))
		}
		stop()
		r.MustLoad("flow: [{resource: A, qps: 5010}, {resource: A, concurrency: 4}]")
		rig.ExitAll(r.Hold("A", 4, 6))
		r.Offer("A", 6000, nil)
		check.Equal(t, "Passed", r.Stats("A").Passed, 5010)
	})
}

func TestConcurrencyAcrossReloads(t *testing.T) {
	r := rig.New(t, "")
	before := r.Hold("A", 5, 5)
	r.MustLoad(rig.FlowRule("concurrency: 4"))
	held := r.Hold("A", 4, 6)
	rig.ExitAll(before) // they hold no permit of the new rule
	r.Hold("A", 0, 1)

	r.MustLoad(rig.FlowRule("concurrency: 2"))
	rig.ExitAll(held[:2])
	r.Hold("A", 0, 1)
	rig.ExitAll(held[2:])
	r.Hold("A", 2, 4)
	check.Equal(t, "InFlight", r.Stats("A").InFlight, 2)
}

func TestPairing(t *testing.T) {
	// Before each reload every rule has blocked a different number of calls,
	// which shows whose state a new rule has inherited.
	const before = `flow: [{resource: A, rate: 10/min}, {resource: A, rate: 20/min}, {resource: A, rate: 30/min, name: top}]`
	for _, c := range []struct {
		name      string
		after     []string
		want      []int64
		restarted int
	}{
		{"by name", []string{"rate: 5/min, name: top"}, []int64{3}, 0},
		{"by content", []string{"rate: 20/min, name: other"}, []int64{2}, 0},
		{"content before order", []string{"rate: 20/min", "rate: 25/min"}, []int64{2, 1}, 0},
		{"in order of limit", []string{"rate: 22/min", "rate: 33/min", "rate: 11/min"}, []int64{1, 2, 3}, 0},
		{"the same period spelled otherwise", []string{"rate: 11/60s"}, []int64{1}, 0},
		{"a new period", []string{"rate: 30/h, name: top"}, []int64{0}, 1},
		{"a new algorithm", []string{"rate: 10/min, burst: 10"}, []int64{0}, 1},
		{"a new grade", []string{"concurrency: 30, name: top"}, []int64{0}, 1},
		{"its own algorithm first", []string{"rate: 1/min, burst: 1", "rate: 2/min"}, []int64{0, 1}, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rig.New(t, "")
			for i, limit := range []string{"rate: 30/min, name: top", "rate: 20/min", "rate: 10/min"} {
				set := rig.Parse(t, before)
				set.Flow = append(set.Flow[3-i:], rig.Parse(t, rig.FlowRule(limit)).Flow...)
				check.Equal(t, "Load", r.Load(set), nil)
				for range 3 - i {
					r.Blocks("A", entry.Weight(100))
				}
			}

			var after rules.Set
			for _, fields := range c.after {
				after.Flow = append(after.Flow, rig.Parse(t, rig.FlowRule(fields)).Flow...)
			}
			check.Equal(t, "Load", r.Load(after), nil)
			var got []int64
			for _, rule := range r.Rules() {
				got = append(got, rule.Blocked)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("inherited counts are %v, want %v", got, c.want)
			}
			check.Equal(t, "restarts logged", r.Logs.FilterMessage("rule restarted").Len(), c.restarted)
		})
	}
}

func TestEveryFlowFieldTakesEffectOnReload(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          int
	}{
		{"qps: 5", "qps: 7", 7},
		{"rate: 5/min", "rate: 7/min", 7},
		{"qps: 5", "qps: 5, algorithm: leaky-bucket", 1},
		{"qps: 5, burst: 5", "qps: 5, burst: 7", 7},
		{"concurrency: 5", "concurrency: 7", 7},
		{"qps: 5, name: old", "qps: 5, name: new", 5},
	} {
		rig.Bubble(t, c.after, func(t *testing.T) {
			r := rig.New(t, rig.FlowRule(c.before))
			r.MustLoad(rig.FlowRule(c.after))
			status := r.Rules()[0]
			check.Equal(t, "rule", reflect.DeepEqual(*status.Flow, rig.Parse(t, rig.FlowRule(c.after)).Flow[0].WithDefaults()), true)
			r.Hold("A", c.want, 10)
			check.Equal(t, "name in the error", r.Blocks("A").Rule, status.Name)
		})
	}
	t.Run("resource", func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("name: x, qps: 0"))
		r.MustLoad(`flow: [{resource: 'B\*', name: x, qps: 0}]`)
		r.Admits("A", 1, 1)
		r.Admits("B*", 0, 1)
	})
}

func TestEveryDegradeFieldTakesEffectOnReload(t *testing.T) {
	const slow = "min_calls: 2, slow_ratio: "
	// Where the field matters, the old rule would block the script or end in another state.
	for _, c := range []struct {
		before, after, script string
		want                  degrade.State
	}{
		{"error_ratio: 1, min_calls: 2", "error_ratio: 0.5, min_calls: 2", ".F", degrade.Open},
		{"error_count: 1", "error_count: 2", "FF", degrade.Open},
		{"consecutive_errors: 3", "consecutive_errors: 2", "FF", degrade.Open},
		{slow + "1, slow_after: 100ms", slow + "0.5, slow_after: 100ms", ".S", degrade.Open},
		{slow + "1, slow_after: 100ms", slow + "1, slow_after: 101ms", "SS", degrade.Closed},
		{"error_count: 2", "error_count: 2, window: 5s", "F F", degrade.Closed},
		{"error_count: 1", "error_count: 1, min_calls: 2", "FF", degrade.Open},
		{"error_count: 1, open_for: 1h", "error_count: 1, open_for: 5s", "F .", degrade.Closed},
		{"error_count: 1, max_open_for: 1h", "error_count: 1, max_open_for: 5s", "F F .", degrade.Closed},
		{"error_count: 1", "error_count: 1, probes: 3", "F ..", degrade.HalfOpen},
		{"consecutive_errors: 2", "consecutive_errors: 2, window: 1s", "F F", degrade.Open},
		{"error_count: 1, switched_off: true", "error_count: 1", ".", degrade.Closed},
	} {
		rig.Bubble(t, c.after, func(t *testing.T) {
			r := rig.New(t, rig.DegradeRule(c.before))
			r.MustLoad(rig.DegradeRule(c.after))
			check.Equal(t, "rule", reflect.DeepEqual(*r.Rules()[0].Degrade, rig.Parse(t, rig.DegradeRule(c.after)).Degrade[0].WithDefaults()), true)
			r.Play(c.script)
			r.BreakersAre(c.want)
		})
	}
	rig.Bubble(t, "on a breaker that is not closed", func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("error_count: 1, open_for: 1h"))
		r.Play("F ")
		r.MustLoad(rig.DegradeRule("error_count: 1, open_for: 7s"))
		check.Equal(t, "RetryAfter", r.Blocks("A").RetryAfter, 2*time.Second)
		time.Sleep(2 * time.Second)
		r.Hold("A", 1, 5)
		r.MustLoad(rig.DegradeRule("error_count: 1, probes: 3"))
		r.Hold("A", 2, 5)
		time.Sleep(time.Second)
		r.MustLoad(rig.DegradeRule("error_count: 1, probes: 3, probe_timeout: 1s"))
		r.Play("..")
		r.MustLoad(rig.DegradeRule("error_count: 1"))
		r.Play(".")
		r.BreakersAre(degrade.Closed)
	})
}

func TestLoadKeepsACopy(t *testing.T) {
	r := rig.New(t, "")
	set := rules.Set{Flow: []rules.Flow{{Resource: "A", Limit: rules.Concurrency(1)}}}
	check.Equal(t, "Load", r.Load(set), nil)
	set.Flow[0].Limit = rules.Concurrency(3)
	r.Rules()[0].Flow.Limit = rules.Concurrency(9)
	r.Hold("A", 1, 5)
	check.Equal(t, "limit shown", r.Rules()[0].Flow.Limit, rules.Concurrency(1))
	check.Equal(t, "Load", r.Load(set), nil)
	r.Hold("A", 2, 5)
}

func TestUnusableRuleIsReported(t *testing.T) {
	raised := rules.Flow{Name: "raised", Resource: "A", Limit: rules.Rate(50, time.Minute)}
	for field, bad := range map[string]rules.Set{
		"qps":         {Flow: []rules.Flow{{Name: "culprit", Resource: "B"}}},
		"burst":       {Flow: []rules.Flow{{Name: "culprit", Resource: "B", Limit: rules.Concurrency(1).WithBurst(2)}}},
		"error_ratio": {Degrade: []rules.Degrade{{Name: "culprit", Resource: "B", ErrorRatio: 80}}},
		"name": {
			Flow:    []rules.Flow{{Name: "culprit", Resource: "B", Limit: rules.QPS(1)}},
			Degrade: []rules.Degrade{{Name: "culprit", Resource: "B", ErrorCount: 1}},
		},
	} {
		rig.Bubble(t, field, func(t *testing.T) {
			r := rig.New(t, rig.FlowRule("rate: 5/min"))
			bad.Flow = append(bad.Flow, raised)
			check.Mentions(t, r.Load(bad), "culprit", field)
			check.Mentions(t, r.Sources()[0].Err, "culprit", field)
			check.Equal(t, "version", r.Sources()[0].Version, "1")
			check.Equal(t, "errors logged", r.Logs.FilterMessage("rules refused").Len(), 1)
			r.Admits("A", 5, 10)

			check.Equal(t, "Load", r.Load(rules.Set{Flow: []rules.Flow{raised}}), nil)
			check.Same(t, "status", r.Sources()[0], spillway.SourceStatus{
				Name: "Load", Version: "2", Applied: time.Now(), Documents: []spillway.DocumentStatus{{Name: "Load", Version: "2"}},
			})
			r.Admits("A", 45, 50)
		})
	}
}

func TestLoadIsOneStep(t *testing.T) {
	// Each Load names its rules after its number, which a blocked call then shows.
	const resources = 200
	version := func(n int) (set rules.Set) {
		for i := range resources {
			set.Flow = append(set.Flow, rules.Flow{
				Name: fmt.Sprintf("%04d-%d", n, i), Resource: fmt.Sprint(i), Limit: rules.QPS(0),
			})
		}
		return set
	}
	r := rig.New(t, "")
	check.Equal(t, "Load", r.Load(version(0)), nil)
	stop := rig.Meanwhile(2, func() {
		newest := ""
		for i := range resources {
			block := r.Call(fmt.Sprint(i), nil)
			if block == nil || block.Rule[:4] < newest {
				t.Errorf("got %v after a rule of version %s", block, newest)
				return
			}
			newest = block.Rule[:4]
		}
	})
	defer stop()
	for n := range 100 {
		check.Equal(t, "Load", r.Load(version(n)), nil)
	}
}

func TestRuleNamesAreUniqueAndSayWhatTheRuleDoes(t *testing.T) {
	r := rig.New(t, `flow: [{resource: A, qps: 1}, {resource: A, rate: 1/s}, {resource: B, qps: 2}]`)
	names := func() (list []string) {
		for _, rule := range r.Rules() {
			list = append(list, rule.Name)
		}
		return list
	}
	check.Equal(t, "names", fmt.Sprintf("%q", names()), `["A: qps 1" "A: qps 1 #2" "B: qps 2"]`)
	r.MustLoad(`flow: [{resource: A, qps: 1}, {resource: A, rate: 1/s}, {resource: B, qps: 2, name: "A: qps 1"}]`)
	check.Equal(t, "names", fmt.Sprintf("%q", names()), `["A: qps 1 #2" "A: qps 1 #3" "A: qps 1"]`)
}

func TestAppliedEventCountsTheRules(t *testing.T) {
	r := rig.New(t, `flow: [{resource: A, qps: 1}, {resource: B, qps: 1}, {resource: C, qps: 1}]`)
	r.MustLoad(`flow: [{resource: A, qps: 1}, {resource: B, qps: 2}, {resource: D, qps: 1}, {resource: E, qps: 1}]`)
	check.Equal(t, "event", r.EventsOf(spillway.RulesApplied)[1], spillway.Event{
		Kind: spillway.RulesApplied, Source: "Load", Version: "2", Added: 2, Changed: 1, Removed: 1,
	})
}
