package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// A refusal by the store is repeated for a while without asking again, so that a flood
// of blocked calls costs it little. It is a short while, because another process may
// give permits back.
const (
	refusalLasts = 50 * time.Millisecond
	mostRefusals = 100_000
)

type recentRefusal struct {
	permits     int64
	turn, until time.Duration
}

type refusalRules struct{}

func (refusalRules) Idle(_ *struct{}, id keyed.ID, r *recentRefusal, now time.Duration) bool {
	return now >= r.until || id.IsOverflow()
}

func (refusalRules) Fork(*struct{}, keyed.ID, *recentRefusal) (recentRefusal, bool) {
	return recentRefusal{}, true
}

// refusedUntil returns the turn that a like call was recently given, or 0.
func (p *ClusterPolicy) refusedUntil(key keyed.Key, permits int64, now time.Duration) time.Duration {
	if p.refusals.Len() == 0 {
		return 0
	}
	shard, r, id := p.refusals.Peek(key, now)
	defer shard.Unlock()
	if r == nil || id.IsOverflow() || r.permits != permits || now >= r.until {
		return 0
	}
	return r.turn
}

func (p *ClusterPolicy) noteRefusal(key keyed.Key, permits int64, now, turn time.Duration) {
	shard, r, _ := p.refusals.Lock(key, now, mostRefusals)
	defer shard.Unlock()
	*r = recentRefusal{permits, turn, now + refusalLasts}
}

// forgetRefusal is for when this process has changed the count, and with it the turn.
func (p *ClusterPolicy) forgetRefusal(key keyed.Key, now time.Duration) {
	if p.refusals.Len() == 0 {
		return
	}
	shard, r, _ := p.refusals.Peek(key, now)
	defer shard.Unlock()
	if r != nil {
		*r = recentRefusal{}
	}
}
