package degrade

// A phase is one stay in a state: the state in the low bits, and above them a
// count of changes. A call has a say only in the phase that admitted it.
type phase uint32

const stateMask = 3

func (p phase) state() State { return State(p & stateMask) }

func (p phase) next(s State) phase { return (p | stateMask) + 1 + phase(s) }
