package main

import (
	"testing"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/system"
	"github.com/alibaba/sentinel-golang/logging"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// BenchmarkEntry times an inbound call under a system rule that is not reached.
func BenchmarkEntry(b *testing.B) {
	for _, fields := range []string{"memory: 99%", "latency: 1h"} {
		b.Run("Spillway/"+fields, func(b *testing.B) {
			guard, ctx := rig.NewGuard(b, rig.SystemRule(fields)), b.Context()
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					must(guard.Entry(ctx, "A", entry.Inbound())).Exit()
				}
			})
		})
	}
	logging.ResetGlobalLoggerLevel(logging.ErrorLevel)
	for name, metric := range map[string]system.MetricType{"load": system.Load, "latency": system.AvgRT} {
		b.Run("sentinel-golang/"+name, func(b *testing.B) {
			must(system.LoadRules([]*system.Rule{{MetricType: metric, TriggerCount: 1e6}}))
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					e, _ := sentinel.Entry("A", sentinel.WithTrafficType(base.Inbound))
					e.Exit()
				}
			})
		})
	}
}
