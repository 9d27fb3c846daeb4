package spillway

import (
	"cmp"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A customStep puts a program's own slot in a chain.
type customStep struct {
	slot entry.Slot
}

func (s customStep) Enter(c *chain.Call, g *chain.Grant) error {
	ticket, block := s.slot.Enter((*entry.Call)(c))
	if block == nil {
		g.Ticket = int64(ticket)
		return nil
	}
	if block.Resource != "" && len(block.Resource) <= chain.MaxName && block.Reason != "" {
		return block
	}
	// The slot may share its error between calls, so it is completed in a copy.
	filled := *block
	filled.Resource = c.Env().Shorten(cmp.Or(block.Resource, c.Resource()))
	filled.Reason = cmp.Or(block.Reason, entry.ReasonCustom)
	return &filled
}

func (s customStep) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	s.slot.Exit((*entry.Call)(c), entry.Ticket(g.Ticket), entry.Outcome(o))
}
