package scope

import (
	"sync/atomic"

	"github.com/spillway-go/spillway/internal/engine/stripe"
)

// typoAfter is how many calls must all have lacked an attribute before its name
// is taken for a mistake.
const typoAfter = 100

// An Absence watches for the attributes that a rule keys on, across the rule's
// versions. The zero Absence is ready to use.
type Absence struct {
	seen   atomic.Uint32 // a bit for each attribute that some call has had
	early  atomic.Int64  // the calls made before all were seen
	lacked stripe.Counter
}

// Count returns the number of calls that have lacked an attribute.
func (a *Absence) Count() int64 { return a.lacked.Sum() }

// note counts a call. Once, it may return the attributes that no call has had.
func (a *Absence) note(lane, present, all uint32) (absent uint32) {
	if present != all && a.lacked.Add(lane, 1) {
		a.lacked.Spread()
	}
	seen := a.seen.Load()
	if present&^seen != 0 {
		seen = a.seen.Or(present) | present
	}
	if seen != all && a.early.Load() < typoAfter && a.early.Add(1) == typoAfter {
		return all &^ seen
	}
	return 0
}
