package admin

import (
	"slices"

	"github.com/spillway-go/spillway"
)

// A vital is one thing that a system rule watches, named as in a document.
type vital struct {
	Name      string  `json:"name"`
	Value     float64 `json:"value"`
	Threshold float64 `json:"threshold"`
}

func vitalsOf(s *spillway.RuleStatus) []vital {
	rule, now := s.System, s.Readings
	return slices.DeleteFunc([]vital{
		{"cpu", now.CPU, rule.CPU},
		{"memory", now.Memory, rule.Memory},
		{"load", now.Load, rule.Load},
		{"latency", now.Latency.Seconds(), rule.Latency.Seconds()},
		{"scheduler_delay", now.SchedulerDelay.Seconds(), rule.SchedulerDelay.Seconds()},
	}, func(v vital) bool { return v.Threshold == 0 })
}
