package conformance

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// KeyHeader is the header, or the gRPC metadata, that [DecisionRules] look at.
const KeyHeader = "X-Api-Key"

// DecisionRules is a rule document that decides the same calls alike in every protocol.
const DecisionRules = `
flow:
  - {resource: "*", per: header.x-api-key, rate: 2/min, overrides: {gold: 3/min}}
degrade:
  - {resource: "*", when: {header.x-api-key: retired}, switched_off: true}
access:
  - {resource: "*", deny: {header.x-api-key: "banned-*"}}
`

// A Decision is one call under [DecisionRules], and what must become of it.
type Decision struct {
	// Key has the values of [KeyHeader]: none, or one that may be empty.
	Key      []string
	Admitted bool
	Refusal  adapter.Refusal // if it is not admitted
}

// Decisions returns calls to make in order, all on one resource of a new Guard.
func Decisions() (calls []Decision) {
	add := func(admitted, refused int, refusal adapter.Refusal, key ...string) {
		for i := range admitted + refused {
			calls = append(calls, Decision{Key: key, Admitted: i < admitted, Refusal: refusal})
		}
	}
	add(2, 3, adapter.TooMany)
	add(0, 5, adapter.TooMany, "") // shares the allowance of those with no key
	add(2, 1, adapter.TooMany, "k")
	add(3, 1, adapter.TooMany, "gold")
	add(0, 1, adapter.TooMany, "k")
	add(0, 1, adapter.Unavailable, "retired")
	add(0, 1, adapter.Forbidden, "banned-1")
	return calls
}

func decisions(t *testing.T, target Target) {
	s := start(t, target, DecisionRules, App{})
	var admitted int64
	for i, call := range Decisions() {
		want := call.Refusal.Status()
		if call.Admitted {
			want = http.StatusCreated
			admitted++
		}
		var header []string
		for _, key := range call.Key {
			header = append(header, KeyHeader, key)
		}
		check.Same(t, fmt.Sprintf("call %d, with key %q", i, call.Key), s.get("/work", header...).StatusCode, want)
	}
	check.Same(t, "runs of the handler", s.runs["/work"].Load(), admitted)
}
