package spillgrpc_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/conformance"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

func TestSameRulesGiveTheSameDecisionsAsHTTP(t *testing.T) {
	refusals := map[adapter.Refusal]codes.Code{
		adapter.TooMany:     codes.ResourceExhausted,
		adapter.Unavailable: codes.Unavailable,
		adapter.Forbidden:   codes.PermissionDenied,
	}
	eachSide(t, func(t *testing.T, guard side) {
		eachMethod(t, func(t *testing.T, method string) {
			r := guard(setup{}, rig.NewGuard(t, conformance.DecisionRules)).start(t)
			var admitted int64
			for _, call := range conformance.Decisions() {
				want := refusals[call.Refusal]
				if call.Admitted {
					want = codes.OK
					admitted++
				}
				var pairs []string
				for _, key := range call.Key {
					pairs = append(pairs, conformance.KeyHeader, key)
				}
				r.expect(want, method, pairs...)
			}
			check.Equal(t, "calls served", r.served.Load(), admitted)
		})
	})
}
