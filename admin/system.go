package admin

import (
	"slices"

	"github.com/spillway-go/spillway"
)

// A systemReading is one thing that a system rule watches, named as in a document.
type systemReading struct {
	Name      string  `json:"name"`
	Value     float64 `json:"value"`
	Threshold float64 `json:"threshold"`
}

func systemReadingsOf(s *spillway.RuleStatus) []systemReading {
	rule := s.System
	now := s.Readings
	return slices.DeleteFunc([]systemReading{
		{"cpu", now.CPU, rule.CPU},
		{"memory", now.Memory, rule.Memory},
		{"load", now.Load, rule.Load},
		{"latency", now.Latency.Seconds(), rule.Latency.Seconds()},
		{"scheduler_delay", now.SchedulerDelay.Seconds(), rule.SchedulerDelay.Seconds()},
	}, func(r systemReading) bool { return r.Threshold == 0 })
}
