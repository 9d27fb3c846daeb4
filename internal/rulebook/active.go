package rulebook

import (
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow"
	"github.com/spillway-go/spillway/rules"
)

// An Active is a rule in force, with the slot that holds its state. It is never
// modified; its successor takes the slot over.
type Active struct {
	*Rule
	// Name is unique in the book: the given name, or one derived from the content.
	Name string

	slot slot
	born uint64 // the replacement that made the slot
}

type slot interface {
	entry.Slot
	Blocked() int64
}

// Blocked returns the number of calls that the rule has blocked.
func (a *Active) Blocked() int64 { return a.slot.Blocked() }

// Used returns the permits that count against a flow rule's limit at now.
func (a *Active) Used(now time.Duration) float64 {
	switch s := a.slot.(type) {
	case *flow.Rate:
		return s.Used(now)
	case *flow.Concurrency:
		return s.Used()
	}
	return 0
}

// State returns the state of a degrade rule's breaker.
func (a *Active) State() degrade.State {
	if b, ok := a.slot.(*degrade.Breaker); ok {
		return b.State()
	}
	return degrade.Closed
}

// newSlot makes a slot with no history for a.
func (b *Book) newSlot(a *Active) slot {
	resource := b.config.Resources.Shorten(a.Resource)
	switch a.shape.kind {
	case kindRate:
		return flow.NewRate(resource, a.namedFlow(), b.config.Origin)
	case kindConcurrency:
		return flow.NewConcurrency(resource, a.namedFlow())
	default:
		return degrade.NewBreaker(resource, a.namedDegrade(), b.config.OnChange)
	}
}

// updateSlot makes an inherited slot enforce a.
func (b *Book) updateSlot(a *Active) {
	resource := b.config.Resources.Shorten(a.Resource)
	switch s := a.slot.(type) {
	case *flow.Rate:
		s.Update(resource, a.namedFlow(), b.config.Now())
	case *flow.Concurrency:
		s.Update(resource, a.namedFlow())
	case *degrade.Breaker:
		s.Update(resource, a.namedDegrade())
	}
}

func (a *Active) namedFlow() rules.Flow {
	f := *a.Flow
	f.Name = a.Name
	return f
}

func (a *Active) namedDegrade() rules.Degrade {
	d := *a.Degrade
	d.Name = a.Name
	return d
}
