package spillway_test

import (
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/tracetest"
)

func TestDecidesAsOtherLimitersDo(t *testing.T) {
	for _, trace := range tracetest.Read(t, "testdata/traces") {
		plainAndKeyed(t, trace.Name, func(t *testing.T, more string) {
			r := newRig(t, flowRule(trace.Rule()+more))
			trace.Replay(t, func() *spillway.Guard { return r.Guard })
		})
	}
}
