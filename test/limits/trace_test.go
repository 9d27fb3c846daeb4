package limits

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/internal/testkit/tracetest"
)

func TestDecidesAsOtherLimitersDo(t *testing.T) {
	for _, trace := range tracetest.Read(t, "testdata/traces") {
		rig.PlainAndKeyed(t, trace.Name, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule(trace.Rule()+more))
			trace.Replay(t, func() *spillway.Guard { return r.Guard })
		})
	}
}

func TestFloodWarmsARuleWithNoWaitAsGuava(t *testing.T) {
	traces := tracetest.Read(t, "testdata/traces")
	trace := traces[slices.IndexFunc(traces, func(tr tracetest.Trace) bool { return tr.Name == "guava/warmup_try_saturated.json" })]
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule(strings.Replace(trace.Rule(), "wait: 1h", "wait: 0s", 1)))
		trace.Replay(t, func() *spillway.Guard { return r.Guard })
	})
}
