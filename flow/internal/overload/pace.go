package overload

import (
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A pace admits calls at a rate, as a leaky bucket does. A call may run further ahead of the
// schedule the higher its priority. So the higher ones keep the schedule beyond the reach of
// the lower whenever they need all of it, with no count of who sends how much.
type pace struct {
	spacing time.Duration
	leads   [chain.High - chain.Low + 1]time.Duration
	next    atomic.Int64 // the next free turn
}

// newPace returns a pace that takes over the calls by which the last one, if any, ran ahead.
func newPace(rate float64, last *pace, now time.Duration) *pace {
	const ms = time.Millisecond
	spacing := max(time.Duration(float64(time.Second)/rate), 1)
	// At a low rate, chance calls for a lead of some calls and not only of some time.
	lead := func(calls, least, most time.Duration) time.Duration { return min(max(calls*spacing, least), most) }
	p := &pace{spacing: spacing, leads: [...]time.Duration{
		lead(2, 25*ms, 250*ms), lead(10, 100*ms, 1000*ms), lead(20, 300*ms, 2000*ms) + 3*spacing,
	}}

	var ahead time.Duration
	if last != nil {
		ahead = max(time.Duration(last.next.Load())-now, 0)
		ahead = time.Duration(float64(ahead) * min(float64(spacing)/float64(last.spacing), 1))
	}
	p.next.Store(int64(now + ahead))
	return p
}

func (p *pace) take(level chain.Level, now time.Duration) bool {
	for {
		next := p.next.Load()
		if time.Duration(next)-now > p.leads[level-chain.Low] {
			return false
		}
		if p.next.CompareAndSwap(next, max(next, int64(now))+int64(p.spacing)) {
			return true
		}
	}
}

func (p *pace) giveBack() { p.next.Add(-int64(p.spacing)) }
