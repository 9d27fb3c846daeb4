package spillsentinel

import (
	"github.com/alibaba/sentinel-golang/core/base"

	"github.com/spillway-go/spillway/entry"
)

// refusalOf returns an error of the Guard's Entry as a block, which is the only error that
// Sentinel's callers know. The only other error that Entry can return here is for a call
// that was waiting when the Guard was closed.
func refusalOf(resource string, err error) *entry.BlockError {
	if refusal, ok := err.(*entry.BlockError); ok { //nolint:errorlint // Entry does not wrap it.
		return refusal
	}
	return &entry.BlockError{Resource: resource, Rule: "(" + err.Error() + ")", Reason: entry.ReasonRate}
}

// blocked returns a refusal in Sentinel's terms. Like Sentinel's own slots, it reuses the
// result that the context comes with.
func blocked(ctx *base.EntryContext, refusal *entry.BlockError) *base.TokenResult {
	ctx.RuleCheckResult.ResetToBlockedWithCause(blockType(refusal.Reason), refusal.Rule, triggeredRule{refusal}, refusal)
	return ctx.RuleCheckResult
}

func blockType(reason entry.Reason) base.BlockType {
	switch reason {
	case entry.ReasonRate, entry.ReasonStore:
		return base.BlockTypeFlow
	case entry.ReasonConcurrency:
		return base.BlockTypeIsolation
	case entry.ReasonBreaker, entry.ReasonSwitchedOff:
		return base.BlockTypeCircuitBreaking
	case entry.ReasonOverload:
		return base.BlockTypeSystemFlow
	default:
		return base.BlockTypeUnknown
	}
}

// A triggeredRule is the [base.SentinelRule] behind a refusal.
type triggeredRule struct{ refusal *entry.BlockError }

func (r triggeredRule) String() string       { return r.refusal.Rule }
func (r triggeredRule) ResourceName() string { return r.refusal.Resource }
