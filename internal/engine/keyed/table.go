// Package keyed keeps one state for each of very many keys, in bounded memory.
//
// A key is known only by its seeded hash. Only a state that is as good as new is
// ever dropped, so the bound gives no key a fresh allowance: when there is no
// room, new keys share a fixed set of overflow states.
package keyed

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	shardCount = 128
	// sharedPerShard is the number of overflow states in a shard.
	sharedPerShard = 64

	// A search for room looks at about searchBudget states. Unless it frees one in
	// cheapYield, it then rests for some ten times as long as it took, or for as many
	// calls as it saw states.
	searchBudget = 4096
	cheapYield   = 64
	restPerState = 200 * time.Nanosecond
	// In virtual time it rests for at least one call in visitsPerCall of those states.
	visitsPerCall = 16
)

// A Key names a state.
type Key struct {
	// Hash must be evenly spread, and unknown to those who choose the keys.
	Hash uint64
	// Group is 0 for most keys. Those with another share overflow states only
	// within their group.
	Group uint64
}

// An ID tells apart the states of one shard. It is odd for a key's own state, and
// even for an overflow state.
type ID uint64

// IsOverflow reports whether the state is an overflow state.
func (id ID) IsOverflow() bool { return id&1 == 0 }

func (k Key) own() ID { return ID(k.Hash | 1) }

func (k Key) shared() ID {
	if k.Group != 0 {
		return ID(k.Group << 1)
	}
	return ID(k.Hash >> 8 % sharedPerShard << 1)
}

// Lifecycle say how states of type S are treated, in a shard that has an X besides.
// They are called under the shard's lock. The zero S is a new state.
type Lifecycle[S, X any] interface {
	// Idle reports whether a state is as good as new.
	Idle(x *X, id ID, s *S, now time.Duration) bool
	// Fork returns the state for a key that leaves an overflow state which is not
	// idle. If it reports false, the key goes on sharing for now.
	Fork(x *X, id ID, s *S) (S, bool)
}

// A Table holds states of type S, in shards that each have a lock and an X. It is
// safe for concurrent use.
type Table[S, X any] struct {
	rules   Lifecycle[S, X]
	shards  atomic.Pointer[[shardCount]atomic.Pointer[Shard[S, X]]] // all made on first use
	virtual bool                                                    // see UseVirtualTime

	_         [64]byte // every call reads what is above, and new keys write what is below
	len       atomic.Int64
	hand      atomic.Uint32 // where the search for room goes on
	restUntil atomic.Int64
	restCalls atomic.Int64
	owedCalls atomic.Int64 // the least of the rest, in virtual time
}

// New returns an empty table.
func New[S, X any](rules Lifecycle[S, X]) *Table[S, X] { return &Table[S, X]{rules: rules} }

// UseVirtualTime is for a table on one goroutine whose time passes at no cost, and so
// cannot pay for sweeps: a month of minutes would visit each state 43,200 times. The table
// then sweeps only to make room, and only calls pay for that.
func (t *Table[S, X]) UseVirtualTime() { t.virtual = true }

// Len returns the number of keys that have a state of their own.
func (t *Table[S, X]) Len() int { return int(t.len.Load()) }

// Lock locks a key's shard and returns the key's state, which stays valid until
// the shard is unlocked. A new key gets its own if the table has fewer than most.
func (t *Table[S, X]) Lock(key Key, now time.Duration, most int) (*Shard[S, X], *S, ID) {
	sh := t.lock(key, now)
	if s := sh.find(key.own()); s != nil {
		return sh, s, key.own()
	}
	if t.Len() >= most && t.maySearch(now) {
		sh.Unlock()
		t.search(now, most)
		t.lock(key, now)
		if s := sh.find(key.own()); s != nil {
			return sh, s, key.own()
		}
	}
	s, id := t.add(sh, key, most)
	return sh, s, id
}

// Peek is like Lock but adds nothing. The state is nil if it would be a new one.
func (t *Table[S, X]) Peek(key Key, now time.Duration) (*Shard[S, X], *S, ID) {
	sh := t.lock(key, now)
	if s := sh.find(key.own()); s != nil {
		return sh, s, key.own()
	}
	if s := sh.shared[key.shared()]; s != nil {
		return sh, s, key.shared()
	}
	return sh, nil, key.own()
}

// Each calls f for each shard that has been used, under its lock.
func (t *Table[S, X]) Each(f func(*X)) {
	if shards := t.shards.Load(); shards != nil {
		for i := range shards {
			if sh := shards[i].Load(); sh != nil {
				sh.mu.Lock()
				f(&sh.Extra)
				sh.Unlock()
			}
		}
	}
}

func (t *Table[S, X]) lock(key Key, now time.Duration) *Shard[S, X] {
	shards := t.shards.Load()
	if shards == nil {
		t.shards.CompareAndSwap(nil, new([shardCount]atomic.Pointer[Shard[S, X]]))
		shards = t.shards.Load()
	}
	slot := &shards[key.Hash>>1%shardCount]
	sh := slot.Load()
	if sh == nil {
		slot.CompareAndSwap(nil, t.newShard(now))
		sh = slot.Load()
	}
	sh.mu.Lock()
	if sh.now = max(sh.now, now); sh.now >= sh.tidyAt {
		t.sweep(sh)
	}
	return sh
}

func (t *Table[S, X]) newShard(now time.Duration) *Shard[S, X] {
	if t.virtual {
		return &Shard[S, X]{tidyAt: math.MaxInt64}
	}
	return &Shard[S, X]{tidyAt: now + tidyEvery}
}

// add returns the state for a key that has none of its own.
func (t *Table[S, X]) add(sh *Shard[S, X], key Key, most int) (*S, ID) {
	var state S
	id, forked := key.shared(), true
	shared := sh.shared[id]
	if t.reserve(most) {
		if shared != nil && !t.rules.Idle(&sh.Extra, id, shared, sh.now) {
			state, forked = t.rules.Fork(&sh.Extra, id, shared)
		}
		if forked {
			if sh.crowded() {
				t.sweep(sh)
			}
			return sh.insert(key.own(), state), key.own()
		}
		t.len.Add(-1)
	}
	if shared == nil {
		if shared = new(S); sh.shared == nil {
			sh.shared = make(map[ID]*S)
		}
		sh.shared[id] = shared
	}
	return shared, id
}

func (t *Table[S, X]) reserve(most int) bool {
	for {
		n := t.len.Load()
		if n >= int64(most) {
			return false
		}
		if t.len.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func (t *Table[S, X]) maySearch(now time.Duration) bool {
	if t.virtual && t.owedCalls.Add(-1) >= 0 {
		return false
	}
	return int64(now) >= t.restUntil.Load() || t.restCalls.Add(-1) < 0
}

// search sweeps shards in turn until the table has room, or the budget is spent.
func (t *Table[S, X]) search(now time.Duration, most int) {
	shards, seen, freed := t.shards.Load(), 0, 0
	for i := 0; i < shardCount && seen < searchBudget && t.Len() >= most; i++ {
		if sh := shards[t.hand.Add(1)%shardCount].Load(); sh != nil {
			sh.mu.Lock()
			sh.now = max(sh.now, now)
			seen += sh.len + 1
			freed += t.sweep(sh)
			sh.Unlock()
		}
	}
	if seen > cheapYield*freed {
		t.restUntil.Store(int64(now + time.Duration(seen)*restPerState))
		t.restCalls.Store(int64(seen))
		t.owedCalls.Store(int64(seen / visitsPerCall))
	}
}

// sweep drops the idle states of a locked shard, and returns how many.
func (t *Table[S, X]) sweep(sh *Shard[S, X]) int {
	dropped := sh.sweep(t.rules)
	if dropped > 0 {
		t.len.Add(int64(-dropped))
	}
	return dropped
}
