package limiter

import (
	"time"

	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
)

// A table is the state for many keys, whose meters are of type S. Rules that match
// different resources may share one.
type table[S any, M meterOf[S]] struct {
	states   *keyed.Table[S, desk]
	policies keyed.Policies[*Policy]
}

func newTable[S any, M meterOf[S]]() *table[S, M] {
	t := new(table[S, M])
	t.states = keyed.New(t)
	return t
}

func (t *table[S, M]) Bind(p *Policy, _ time.Duration) Limiter { return t.bind(limiter{p, t}) }

// serve notes a policy that counts in the table.
func (t *table[S, M]) serve(p *Policy) {
	if t.policies.Add(p); p.keys != nil && p.keys.VirtualTime {
		t.states.UseVirtualTime()
	}
}

func (t *table[S, M]) bind(l limiter) Limiter {
	t.serve(l.Policy)
	if l.wait > 0 || l.reserves || l.mixes {
		return &l
	}
	if states, ok := any(t.states).(*keyed.Table[inFlight, desk]); ok && l.adapts() {
		return &quickKeyedAuto{l, states}
	}
	return &quickKeyed[S, M]{l, t.states}
}

func (t *table[S, M]) Report(r *kind.Report) {
	r.Keys += t.states.Len()
	t.states.Each(func(d *desk) { r.Waiting += d.waiting() })
}

func (t *table[S, M]) solePolicy() (*Policy, bool) { return t.policies.Sole() }

func (t *table[S, M]) open(p *Policy, key keyed.Key, now time.Duration, create bool) *desk {
	var shard *keyed.Shard[S, desk]
	var state *S
	var id keyed.ID
	if create {
		shard, state, id = t.states.Lock(p.stored(key), now, p.maxKeys)
	} else if shard, state, id = t.states.Peek(p.stored(key), now); state == nil {
		state = new(S)
	}
	d := &shard.Extra
	d.locker = shard
	d.prepare(M(state), id, p, key.Group, shard.Now())
	return d
}

// stored returns a key as the table knows it. Permits in flight mean the same under
// any limit, and must be found again if the key's override comes or goes.
func (p *Policy) stored(key keyed.Key) keyed.Key {
	if !p.limitsRate() {
		key.Group = 0
	}
	return key
}

func (t *table[S, M]) close(d *desk) {
	d.finish()
	d.meter = nil // it points into storage that may be replaced
	d.locker.Unlock()
}

// Idle judges a state under the limit that it will have when it is next used, or
// under each that it may have.
func (t *table[S, M]) Idle(d *desk, id keyed.ID, state *S, now time.Duration) bool {
	m := M(state)
	if l := m.limit(); l != nil && l.retired.Load() != 0 {
		p, ok := t.policies.Sole()
		if !ok {
			return t.idleUnderAll(m, l.group, now) && d.queues[id] == nil
		}
		m.adopt(p.limitOf(l.group), now)
	}
	return m.idle(now) && d.queues[id] == nil
}

func (t *table[S, M]) idleUnderAll(m meter, group uint64, now time.Duration) bool {
	for p := range t.policies.InForce() {
		trial := m.clone()
		if trial.adopt(p.limitOf(group), now); !trial.idle(now) {
			return false
		}
	}
	return true
}

// Fork does not copy calls that are in flight or waiting, which could not be told
// from those of other keys when they leave.
func (t *table[S, M]) Fork(d *desk, id keyed.ID, state *S) (fork S, ok bool) {
	if d.queues[id] != nil {
		return fork, false
	}
	if f, lasting := any(state).(*inFlight); lasting {
		return fork, f.permits == 0 // what was learnt of other keys is of no use
	}
	return *M(state).clone().(M), true
}

// A slidingTable is the table of the default algorithm. An override with a burst makes
// a token bucket of its key, just as a burst would make one of the rule.
type slidingTable struct {
	*table[slidingWindow, *slidingWindow]
	buckets *table[bucket, *bucket]
}

func (t *slidingTable) Bind(p *Policy, _ time.Duration) Limiter {
	t.buckets.serve(p)
	return t.bind(limiter{p, t})
}

func (t *slidingTable) Report(r *kind.Report) {
	t.table.Report(r)
	t.buckets.Report(r)
}

func (t *slidingTable) open(p *Policy, key keyed.Key, now time.Duration, create bool) *desk {
	if p.mixes && p.limitOf(key.Group).pace != nil {
		return t.buckets.open(p, key, now, create)
	}
	return t.table.open(p, key, now, create)
}
