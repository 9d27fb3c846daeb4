package degrade

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A table is the circuits of many keys.
type table struct {
	circuits *keyed.Table[circuit, struct{}]
	policies keyed.Policies[*policy]
	changes  herald
	tripped  [HalfOpen + 1]atomic.Int64 // by state; Closed is not kept up
}

func newTable() *table {
	t := new(table)
	t.circuits = keyed.New(t)
	return t
}

func (t *table) bind(b *breaker) chain.Step {
	t.policies.Add(b.policy)
	if b.keys != nil && b.keys.VirtualTime {
		t.circuits.UseVirtualTime()
	}
	return b
}

func (t *table) Report(r *kind.Report) {
	r.Keys += t.circuits.Len()
	r.Open += int(t.tripped[Open].Load())
	r.HalfOpen += int(t.tripped[HalfOpen].Load())
}

func (t *table) moved(from, to State) {
	t.tripped[from].Add(-1)
	t.tripped[to].Add(1)
}

func (t *table) open(p *policy, key keyed.Key, now time.Duration, create bool) visit {
	v := visit{rule: p.rule}
	var id keyed.ID
	if create {
		v.shard, v.circuit, id = t.circuits.Lock(key, now, cmp.Or(p.rule.MaxKeys, math.MaxInt))
	} else {
		v.shard, v.circuit, id = t.circuits.Peek(key, now)
	}
	v.shared = id.IsOverflow()
	return v
}

func (t *table) close(v visit) { v.shard.Unlock() }

func (t *table) herald() *herald { return &t.changes }

func (t *table) Idle(_ *struct{}, _ keyed.ID, s *circuit, now time.Duration) bool {
	for p := range t.policies.InForce() {
		if !s.idle(p.rule, now) {
			return false
		}
	}
	return true
}

// Fork does not copy a half-open circuit. Its probes must come back to it, or it would
// never close, and would block new keys for good.
func (t *table) Fork(_ *struct{}, _ keyed.ID, s *circuit) (fork circuit, ok bool) {
	if s.phase.state() == HalfOpen {
		return fork, false
	}
	t.moved(Closed, s.phase.state())
	return s.clone(), true
}
