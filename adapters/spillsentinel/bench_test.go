package spillsentinel_test

import (
	"testing"

	"github.com/alibaba/sentinel-golang/api"

	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// BenchmarkEntry times a call through Sentinel, which has no rules, with and without the slot.
func BenchmarkEntry(b *testing.B) {
	const plenty = "flow: [{resource: A, qps: 1000000000}]"
	for _, c := range []struct {
		name, document string
		opts           []spillsentinel.Option
	}{
		{name: "uninstalled"},
		{name: "rate", document: plenty},
		{name: "shadow", document: plenty, opts: []spillsentinel.Option{spillsentinel.WithShadow()}},
		{name: "per-argument", document: "flow: [{resource: A, qps: 1000000000, per: arg.0}]"},
		{name: "blocked", document: "flow: [{resource: A, qps: 0}]"},
	} {
		b.Run(c.name, func(b *testing.B) {
			if c.document != "" {
				install(b, rig.NewGuard(b, c.document), c.opts...)
			}
			args := api.WithArgs("ann")
			b.ReportAllocs()
			for b.Loop() {
				call("A", nil, args)
			}
		})
	}
}
