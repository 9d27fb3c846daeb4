// Package refusal makes and counts the errors with which a rule blocks calls.
package refusal

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/stripe"
)

// Never is the time at which a rule admits a call that it can never admit.
const Never = time.Duration(math.MaxInt64)

// Unknown is the time at which a rule admits a call if that depends on others.
const Unknown = time.Duration(0)

// An Issuer speaks for one rule. It hands out its last error again for as long
// as that is true, so a flood of blocked calls allocates about once a
// millisecond. It must be labelled before use.
type Issuer struct {
	last  atomic.Pointer[entry.BlockError]
	count stripe.Counter
}

// Label sets the names in the errors from now on.
func (i *Issuer) Label(resource, rule string) {
	i.last.Store(&entry.BlockError{Resource: resource, Rule: rule})
}

// Count returns the number of calls refused.
func (i *Issuer) Count() int64 { return i.count.Sum() }

// Refuse counts c as blocked and returns its error. The rule would admit the
// call at the given time, which may be [Never] or [Unknown].
func (i *Issuer) Refuse(c *entry.Call, reason entry.Reason, admitAt time.Duration) *entry.BlockError {
	if i.count.Add(c.Lane(), 1) {
		i.count.Spread()
	}

	permanent := admitAt == Never
	var retryAfter time.Duration
	if wait := admitAt - c.Start(); wait > 0 && !permanent {
		retryAfter = (wait + time.Millisecond - 1) / time.Millisecond * time.Millisecond
	}

	last := i.last.Load()
	if last.RetryAfter == retryAfter && last.Permanent == permanent && last.Reason == reason {
		return last
	}
	next := &entry.BlockError{
		Resource: last.Resource, Rule: last.Rule,
		Reason: reason, RetryAfter: retryAfter, Permanent: permanent,
	}
	i.last.CompareAndSwap(last, next) // a plain store could undo a Label
	return next
}
