package entry

import (
	"context"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// An Option describes a call. It is a plain value, so passing one allocates
// nothing. The zero Option changes nothing, and if two options disagree, the
// later option counts.
type Option = chain.Option

// Weight sets how many permits the call takes from each flow rule. The default
// is 1. A call of weight 0 takes none, and only rules that count calls hold it
// back. A negative weight is an error.
func Weight(n int) Option { return chain.Weight(n) }

// Attr gives the call an attribute that rules can key on or match. An empty value
// counts as missing. Names are exact, except that those that start with "header."
// match in any letter case.
func Attr(name, value string) Option { return chain.Attr(name, value) }

// Inbound marks a call that a server has received. It sets the attribute
// "direction" to "inbound".
func Inbound() Option { return Attr("direction", "inbound") }

// A Level is the priority of a call.
type Level = chain.Level

// The levels. Concurrency queues serve the higher levels first, system rules shed
// the lower levels first, and a rule's reserve is for High calls only.
const (
	Low    Level = iota - 1
	Normal       // the default
	High
)

// Priority sets the call's level. Priority rules do not change it.
func Priority(l Level) Option { return chain.Priority(l) }

// MaxWait makes the call wait at most d, where that is shorter than a rule's
// wait. With 0 or less it never waits.
func MaxWait(d time.Duration) Option { return chain.MaxWait(d) }

// NewContext returns a context that gives attributes and a priority to every call
// under it. They add to those of ctx, and a call's own options override both.
// A weight or a longest wait belongs to one call, and is not passed on.
func NewContext(ctx context.Context, opts ...Option) context.Context {
	return chain.NewContext(ctx, opts)
}
