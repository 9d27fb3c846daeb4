package entry

import (
	"cmp"
	"context"
)

// A program's own slots may panic and may leave errors incomplete. They are run
// apart from the rules' slots, so that only their chains pay for that.

// enterCustom walks the custom slots until one blocks or panics. Then all slots
// that have admitted the call get their grants back.
func (c *Call) enterCustom(ctx context.Context, resource string) *BlockError {
	c.ctx, c.resource, c.custom = ctx, resource, c.custom[:0]
	defer func() {
		if len(c.custom) < len(c.chain.custom) {
			c.leave(Blocked)
			c.leaveCustom(0, Blocked)
		}
	}()
	for _, slot := range c.chain.custom {
		ticket, block := slot.Enter(c)
		if block != nil {
			return complete(block, c.resource)
		}
		c.custom = append(c.custom, ticket)
	}
	c.end = notEnded // in case a slot asked too early
	return nil
}

// leaveCustom calls Exit on the custom slots that admitted the call, from the
// given one on, even if one of them panics.
func (c *Call) leaveCustom(next int, o Outcome) {
	defer func() {
		if next < len(c.custom) {
			c.leaveCustom(next+1, o)
		}
		c.ctx, c.resource = nil, "" // the caller's memory is not ours to keep
	}()
	for ; next < len(c.custom); next++ {
		c.chain.custom[next].Exit(c, c.custom[next], o)
	}
}

// complete fills in what a slot left out. The slot may share its error between
// calls, so it is copied.
func complete(block *BlockError, resource string) *BlockError {
	if block.Resource != "" && block.Reason != "" {
		return block
	}
	filled := *block
	filled.Resource = cmp.Or(block.Resource, resource)
	filled.Reason = cmp.Or(block.Reason, ReasonCustom)
	return &filled
}
