package rules_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

func TestString(t *testing.T) {
	// The documents of a row mean the same, and no two rows do.
	for want, documents := range map[string][]string{
		"a: qps 20":                        {flow("qps: 20"), flow("name: n, rate: 20/1000ms, algorithm: sliding-window")},
		"a: qps 0":                         {flow("qps: 0"), flow("qps: -0")},
		"a: rate 1200/min":                 {flow("rate: 1200/60s")},
		"a: concurrency 20":                {flow("concurrency: 20")},
		"a: qps 20 algorithm fixed-window": {flow("qps: 20, algorithm: fixed-window")},
		"a: rate 30/min burst 20":          {flow("rate: 30/m, burst: 20"), flow("rate: 30r/m, burst: 20, algorithm: token-bucket")},
		"a: qps 20 burst 20":               {flow("qps: 20, burst: 20"), flow("qps: 20, algorithm: token-bucket")},
		"a: qps 0.5 burst 1":               {flow("qps: 0.5, algorithm: token-bucket")},
		"a: qps 20 algorithm leaky-bucket": {flow("qps: 20, algorithm: leaky-bucket"), flow("qps: 20, burst: 0, algorithm: leaky-bucket")},

		"a: qps 20 algorithm leaky-bucket burst 20": {flow("qps: 20, burst: 20, algorithm: leaky-bucket")},
		"a: qps 20 algorithm token-bucket burst 0":  {flow("qps: 20, burst: 0, algorithm: token-bucket")},

		"a: switched_off":       {degrade("switched_off: true")},
		"a: switched_off false": {degrade("switched_off: false")},
		"a: error_ratio 50%": {
			degrade("error_ratio: 0.5, name: n, switched_off: false"),
			degrade("error_ratio: 50%, window: 10s, min_calls: 20, open_for: 5s, max_open_for: 5s, probes: 1, probe_timeout: 10s"),
		},
		"a: error_ratio 50% open_for 30s":    {degrade("error_ratio: 50%, open_for: 0.5m, max_open_for: 30s")},
		"a: error_ratio 50% min_calls 1":     {degrade("error_ratio: 50%, min_calls: 0"), degrade("error_ratio: 50%, min_calls: 1")},
		"a: error_count 5":                   {degrade("error_count: 5"), degrade("error_count: 5, min_calls: 5")},
		"a: error_count 5 min_calls 6":       {degrade("error_count: 5, min_calls: 6")},
		"a: error_count 5 window 1m":         {degrade("error_count: 5, window: 60s")},
		"a: error_count 5 switched_off":      {degrade("error_count: 5, switched_off: true")},
		"a: consecutive_errors 5":            {degrade("consecutive_errors: 5, window: 1m, min_calls: 9")},
		"a: slow_ratio 7% slow_after 1500ms": {degrade("slow_ratio: 0.07, slow_after: 1.5s")},

		"a: error_ratio 50% error_count 5":              {degrade("error_ratio: 50%, error_count: 5")},
		"a: error_ratio 50% error_count 5 min_calls 20": {degrade("error_ratio: 50%, error_count: 5, min_calls: 20")},
		"a: error_ratio 50% error_count 20":             {degrade("error_ratio: 50%, error_count: 20, min_calls: 20")},
		"a: error_count 5 max_open_for 1m probes 2 probe_timeout 1s": {
			degrade("error_count: 5, max_open_for: 1m, probes: 2, probe_timeout: 1s"),
		},
	} {
		for _, document := range documents {
			if got := meaning(rig.Parse(t, document)); got[0] != want {
				t.Errorf("%s\n got %s\nwant %s", document, got[0], want)
			}
		}
	}
}

// meaning lists what each rule does.
func meaning(set rules.Set) (lines []string) {
	for _, rule := range set.Flow {
		lines = append(lines, rule.String())
	}
	for _, rule := range set.Degrade {
		lines = append(lines, rule.String())
	}
	for _, rule := range set.Access {
		lines = append(lines, rule.String())
	}
	for _, rule := range set.System {
		lines = append(lines, rule.String())
	}
	for _, rule := range set.Priority {
		lines = append(lines, rule.String())
	}
	return lines
}

func TestDefaultsDoNotChangeTheString(t *testing.T) {
	set := randomSet(rand.New(rand.NewPCG(3, 4)), 500)
	want := meaning(set)
	set = withDefaults(set)
	if diff := cmp.Diff(want, meaning(set)); diff != "" {
		t.Errorf("strings differ (-written +filled in):\n%s", diff)
	}
	if err := set.Validate(); err != nil {
		t.Error(err)
	}
}

func TestWindowIsFilledInOnlyWhereItCounts(t *testing.T) {
	for fields, want := range map[string]time.Duration{
		"consecutive_errors: 5":                 0,
		"consecutive_errors: 5, window: 1m":     time.Minute,
		"consecutive_errors: 5, error_count: 9": 10 * time.Second,
		"slow_ratio: 5%, slow_after: 1s":        10 * time.Second,
	} {
		if got := rig.Parse(t, degrade(fields)).Degrade[0].WithDefaults().Window; got != want {
			t.Errorf("%s: got a window of %v, want %v", fields, got, want)
		}
	}
}
