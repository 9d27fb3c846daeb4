package spillsentinel_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/isolation"
	"github.com/alibaba/sentinel-golang/core/system"

	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

func described(set rules.Set) string { return fmt.Sprint(set.Flow, set.Degrade, set.System) }

func TestLoadedRulesConvert(t *testing.T) {
	bubble(t, func(t *testing.T) {
		loadAll(t, spillsentinel.Rules{
			Flow:           []*flow.Rule{{Resource: "b*", Threshold: 2}, {ID: "1", Resource: "a", Threshold: 1}, {Resource: "invalid", Threshold: -1}},
			Isolation:      []*isolation.Rule{{Resource: "c", Threshold: 3}},
			CircuitBreaker: []*circuitbreaker.Rule{{Resource: "d", Strategy: circuitbreaker.ErrorCount, Threshold: 4, StatIntervalMs: 1000, RetryTimeoutMs: 2000}},
			Hotspot:        []*hotspot.Rule{{Resource: "e", MetricType: hotspot.QPS, ParamIndex: -1, ParamKey: "user", Threshold: 5, DurationInSec: 1, SpecificItems: map[any]int64{uint8(6): 7}}},
			System:         []*system.Rule{{MetricType: system.Load, TriggerCount: 8, Strategy: system.BBR}, {MetricType: system.CpuUsage, TriggerCount: 0.9}},
		})
		set, notes, err := spillsentinel.LoadedRules().Convert()
		check.Must(t, err)
		want, err := rules.Parse([]byte(`
flow:
  - {resource: e, qps: 5, per: arg.-1, when: {arg.-1: "*"}, unless: {user: "*"}, overrides: {6: 7}}
  - {resource: a, qps: 1}
  - {resource: 'b\*', qps: 2}
  - {resource: c, concurrency: 3}
  - {resource: e, qps: 5, per: user, when: {user: "*"}, overrides: {6: 7}}
degrade: [{resource: d, error_count: 4, window: 1s, open_for: 2s}]
system: [{cpu: 90%}, {load: 8}]`))
		check.Must(t, err)
		check.MustBeSame(t, "rules", described(set), described(want))

		var places []string
		for _, n := range notes {
			places = append(places, n.Position.String()+" "+n.Field)
		}
		check.MustBeSame(t, "notes", places, []string{"CircuitBreaker statIntervalMs", "System ", "System triggerCount", "Hotspot paramKey"})
	})
}

func TestNoRulesConvertToNone(t *testing.T) {
	set, notes, err := spillsentinel.Rules{}.Convert()
	check.Must(t, err)
	check.MustBeSame(t, "rules", described(set), "[] [] []")
	check.MustBeSame(t, "notes", len(notes), 0)
}

func TestConvertNamesWhatItRefuses(t *testing.T) {
	for want, r := range map[string]spillsentinel.Rules{
		"Flow: rule 2: is nil":                           {Flow: []*flow.Rule{{Resource: "A"}, nil}},
		"Flow: rule 1: json: unsupported value: +Inf":    flows(flow.Rule{Threshold: math.Inf(1)}),
		`Flow: rule 2 ("A"): threshold:`:                 flows(flow.Rule{}, flow.Rule{Threshold: -1}),
		"memory-adaptive":                                flows(flow.Rule{TokenCalculateStrategy: flow.MemoryAdaptive}),
		`Isolation: rule 1 ("A"): threshold:`:            isolated(0),
		"Hotspot: rule 1: has both a ParamKey":           hot(hotspot.Rule{ParamKey: "user", ParamIndex: 1}),
		"Hotspot: rule 1: has SpecificItems that are sp": hot(hotspot.Rule{SpecificItems: map[any]int64{1: 1, "1": 2}}),
		"Hotspot: rule 1: has text that is not UTF-8":    hot(hotspot.Rule{SpecificItems: map[any]int64{"\xff": 1}}),
		`"user "`: hot(hotspot.Rule{ParamKey: "user "}),
	} {
		set, _, err := r.Convert()
		if err == nil || !strings.Contains(err.Error(), want) || len(set.Flow) > 0 {
			t.Errorf("got %s and %v, want only an error with %q", described(set), err, want)
		}
	}
}

func TestParamKeysThatMeanSomethingToRules(t *testing.T) {
	for _, key := range []string{"ip", "path", "header.X-User", "userId"} {
		bubble(t, func(t *testing.T) {
			set, _, err := hot(hotspot.Rule{MetricType: hotspot.QPS, ParamKey: key, Threshold: 1, DurationInSec: 1, SpecificItems: map[any]int64{"192.0.2.2": 2}}).Convert()
			check.Must(t, err)
			guard := rig.NewGuard(t, "")
			check.Must(t, guard.Load(set))
			install(t, guard)
			t.Log(key)
			admits(t, "A", 1, 3, api.WithAttachment(key, "192.0.2.1"), api.WithArgs("x"))
			admits(t, "A", 2, 3, api.WithAttachment(key, "192.0.2.2"), api.WithArgs("x"))
			admits(t, "A", 3, 3)
		})
	}
}
