package kind

import (
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/refusal"
)

// Stateless is the [Policy], and the [Binding], of a rule that counts nothing.
type Stateless struct {
	// Wall blocks each call that the rule applies to. If it is nil, the rule has no step.
	Wall *refusal.BlockAll
}

// Reasons implements [Policy].
func (s Stateless) Reasons() []entry.Reason {
	if s.Wall == nil {
		return nil
	}
	return []entry.Reason{s.Wall.Reason}
}

// NewState implements [Policy].
func (Stateless) NewState(bool) State { return nil }

// Bind implements [Policy].
func (s Stateless) Bind(State, time.Duration) Binding { return s }

// Retire implements [Policy].
func (Stateless) Retire(time.Duration) {}

// Report implements [Policy].
func (Stateless) Report(*Report) {}

// Links implements [Binding].
func (s Stateless) Links(link chain.Link, _ string) []chain.Link {
	if s.Wall == nil {
		return nil
	}
	link.Step = s.Wall
	return []chain.Link{link}
}
