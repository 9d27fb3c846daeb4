package breaker

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/internal/keyed"
)

// A table is the circuits of many keys.
type table struct {
	circuits *keyed.Table[circuit, struct{}]
	policies keyed.Policies[*Policy]
	changes  herald
	tripped  [degrade.HalfOpen + 1]atomic.Int64 // by state; Closed is not kept up
}

func newTable() *table {
	t := new(table)
	t.circuits = keyed.New(t)
	return t
}

func (t *table) Bind(p *Policy) Breaker {
	if t.policies.Add(p); p.keys != nil && p.keys.VirtualTime {
		t.circuits.UseVirtualTime()
	}
	return &breaker{p, t}
}

func (t *table) Keys() int { return t.circuits.Len() }

func (t *table) State() degrade.State { return degrade.Closed }

func (t *table) Tripped() (open, halfOpen int) {
	return int(t.tripped[degrade.Open].Load()), int(t.tripped[degrade.HalfOpen].Load())
}

func (t *table) moved(from, to degrade.State) {
	t.tripped[from].Add(-1)
	t.tripped[to].Add(1)
}

func (t *table) open(p *Policy, key keyed.Key, now time.Duration, create bool) visit {
	v := visit{rule: p.rule}
	var id keyed.ID
	if create {
		v.shard, v.circuit, id = t.circuits.Open(key, now, cmp.Or(p.rule.MaxKeys, math.MaxInt))
	} else {
		v.shard, v.circuit, id = t.circuits.Peek(key, now)
	}
	v.shared = id.Shared()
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
	if s.phase.state() == degrade.HalfOpen {
		return fork, false
	}
	t.moved(degrade.Closed, s.phase.state())
	return s.clone(), true
}
