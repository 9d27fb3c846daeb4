package entry

import (
	"testing"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

// The constants are spelled out for the documentation's sake, and are passed to the chain as they are.
func TestConstantsAreThoseOfTheChain(t *testing.T) {
	check.Same(t, "levels", []Level{Low, Normal, High}, []chain.Level{chain.Low, chain.Normal, chain.High})
	for outcome, want := range map[Outcome]chain.Outcome{
		Succeeded: chain.Succeeded, Failed: chain.Failed, Ignored: chain.Ignored, Canceled: chain.Canceled, Blocked: chain.Blocked,
	} {
		check.Equal(t, outcome.String(), chain.Outcome(outcome), want)
	}
}
