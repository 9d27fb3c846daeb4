// Package refusal makes and counts the errors with which a rule blocks calls.
package refusal

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
)

// An Issuer speaks for one version of a rule. It hands out its last error again
// for as long as that is true, so a flood of like calls allocates about once a
// millisecond.
type Issuer struct {
	// Rule is the rule's name.
	Rule string
	// DryRun marks the errors as not enforced.
	DryRun bool
	// KeyOf returns a call's key as text. It is nil unless keys may be shown.
	KeyOf func(*chain.Call) string
	// Tally counts the errors.
	Tally *Tally
	// OnOverflow is told when the rule starts to run out of room for keys.
	OnOverflow func(c *chain.Call, rule string)

	last atomic.Pointer[issued]
}

type issued struct {
	entry.BlockError
	resource uint64
}

// Refuse counts c as blocked and returns its error. The rule would admit the
// call at the given turn, which may be [chain.Never] or [chain.Unknown]. No lock
// may be held.
func (i *Issuer) Refuse(c *chain.Call, reason entry.Reason, turn time.Duration) error {
	counters := i.Tally.of(reason)
	count := &counters.blocked
	if i.DryRun {
		count = &counters.wouldBlock
	}
	if count.Add(c.Stripe(), 1) {
		count.Spread()
	}
	var key string
	if i.KeyOf != nil {
		key = i.Tally.note(c.Env(), i.KeyOf(c))
	}

	permanent := turn == chain.Never
	var retryAfter time.Duration
	if wait := turn - c.Start(); wait > 0 && turn < chain.Unknown {
		retryAfter = (wait + time.Millisecond - 1) / time.Millisecond * time.Millisecond
	}

	last, resource := i.last.Load(), c.ResourceHash()
	if last != nil && last.resource == resource && last.RetryAfter == retryAfter && last.Permanent == permanent &&
		last.Reason == reason && last.Key == key && c.IsNamed(last.Resource) {
		return &last.BlockError
	}
	next := &issued{entry.BlockError{
		Resource: c.ResourceName(), Rule: i.Rule, Reason: reason,
		RetryAfter: retryAfter, Permanent: permanent, Key: key, DryRun: i.DryRun,
	}, resource}
	i.last.Store(next)
	return &next.BlockError
}

// overflowAgainAfter is how long no key must have had to share a state for the next one
// that does to be news.
const overflowAgainAfter = time.Minute

// Overflowed notes that a call's key has had to share a state. No lock may be held.
func (i *Issuer) Overflowed(c *chain.Call) {
	now, until := int64(c.Start()), &i.Tally.fullUntil
	// Only one call in a second writes, so that a flood does not fight over the word.
	if old, next := until.Load(), now+int64(overflowAgainAfter); next-old > int64(time.Second) && until.CompareAndSwap(old, next) && now >= old {
		i.OnOverflow(c, i.Rule)
	}
}

// BlockAll is the step that blocks every call it applies to, for good.
type BlockAll struct {
	Issuer *Issuer
	Reason entry.Reason
}

// Enter blocks the call.
func (b *BlockAll) Enter(c *chain.Call, _ *chain.Grant) error {
	return b.Issuer.Refuse(c, b.Reason, chain.Never)
}

// Exit is never called.
func (*BlockAll) Exit(*chain.Call, *chain.Grant, chain.Outcome) {}
