package entry

import "cmp"

// customSlots runs a program's own slots as the last slot of a chain. They may
// panic and may leave errors incomplete, and only their chains pay for that.
type customSlots struct {
	slots []Slot
}

func (s *customSlots) Enter(c *Call) (Ticket, *BlockError) {
	panicked := true
	defer func() {
		if panicked { // the chain will not get to give back what the rules granted
			c.leave(Blocked)
		}
	}()
	block := s.enter(c)
	panicked = false
	return 0, block
}

func (s *customSlots) enter(c *Call) *BlockError {
	c.custom = c.custom[:0]
	defer func() {
		if len(c.custom) < len(s.slots) {
			s.leave(c, 0, Blocked)
		}
	}()
	for _, slot := range s.slots {
		ticket, block := slot.Enter(c)
		if block != nil {
			return complete(block, c.resource)
		}
		c.custom = append(c.custom, ticket)
	}
	c.end = notEnded // in case a slot asked too early
	return nil
}

func (s *customSlots) Exit(c *Call, _ Ticket, o Outcome) { s.leave(c, 0, o) }

// leave calls Exit on the slots that admitted the call, from the given one on,
// even if one of them panics.
func (s *customSlots) leave(c *Call, next int, o Outcome) {
	defer func() {
		if next < len(c.custom) {
			s.leave(c, next+1, o)
		}
	}()
	for ; next < len(c.custom); next++ {
		s.slots[next].Exit(c, c.custom[next], o)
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
