package keyed

import (
	"math/bits"
	"slices"
	"sync"
	"time"
)

const (
	// tidyEvery is how often a shard that is in use drops its idle states, even if
	// it has room.
	tidyEvery = time.Minute
	// A shard with fewer states than this favours speed: it is at most half full,
	// and keeps idle states rather than make them again and again.
	smallShard = 128
	// overhang is the entries past the last home, for those that are pushed there.
	overhang = 16
)

// A Shard is a part of a table. It grows and is swept by itself, so no call pays
// for the whole table.
//
// Its entries are a sorted array with gaps, each at or after the home that its
// hash maps to. That stays quick to search when it is seven-eighths full, and can
// have any size, where a map doubles and is then more than half empty.
type Shard[S, X any] struct {
	mu      sync.Mutex
	now     time.Duration
	tidyAt  time.Duration
	entries []entry[S]
	homes   uint64

	// Extra is the user's, and guarded by the lock.
	Extra X

	len, room int // the states, and how many there may be before it grows
	shared    map[ID]*S
}

type entry[S any] struct {
	id    ID // 0 in a gap
	state S
}

// Unlock releases a shard that Lock or Peek returned.
func (sh *Shard[S, X]) Unlock() { sh.mu.Unlock() }

// Now returns the latest time that the shard was locked at. Calls may reach the
// lock out of order, and a state must never see its time go back.
func (sh *Shard[S, X]) Now() time.Duration { return sh.now }

func (sh *Shard[S, X]) home(id ID) int {
	home, _ := bits.Mul64(uint64(id), sh.homes)
	return int(home)
}

// position returns where id is, or belongs.
func (sh *Shard[S, X]) position(id ID) int {
	i := sh.home(id)
	for i < len(sh.entries) && sh.entries[i].id-1 < id-1 { // a gap wraps round to the greatest
		i++
	}
	return i
}

func (sh *Shard[S, X]) find(id ID) *S {
	if i := sh.position(id); i < len(sh.entries) && sh.entries[i].id == id {
		return &sh.entries[i].state
	}
	return nil
}

// crowded reports whether a sweep should come before the next insert.
func (sh *Shard[S, X]) crowded() bool { return sh.len >= sh.room && sh.len >= smallShard }

func (sh *Shard[S, X]) insert(id ID, state S) *S {
	if sh.len >= sh.room {
		sh.resize()
	}
	i := sh.position(id)
	gap := i
	for gap < len(sh.entries) && sh.entries[gap].id != 0 {
		gap++
	}
	if gap == len(sh.entries) {
		sh.entries = extend(sh.entries)
	}
	copy(sh.entries[i+1:gap+1], sh.entries[i:gap])
	sh.entries[i] = entry[S]{id, state}
	sh.len++
	return &sh.entries[i].state
}

// sweep drops the idle states and returns how many. It leaves the shard with room
// for enough inserts to pay for the next sweep.
func (sh *Shard[S, X]) sweep(rules Lifecycle[S, X]) (dropped int) {
	next := 0
	for i := range sh.entries {
		switch e := &sh.entries[i]; {
		case e.id == 0:
		case rules.Idle(&sh.Extra, e.id, &e.state, sh.now):
			*e = entry[S]{}
			dropped++
		default:
			to := max(sh.home(e.id), next)
			if next = to + 1; to < i {
				sh.entries[to], *e = *e, entry[S]{}
			}
		}
	}
	for id, s := range sh.shared {
		if rules.Idle(&sh.Extra, id, s, sh.now) {
			delete(sh.shared, id)
		}
	}

	due, wasCrowded := sh.now >= sh.tidyAt, sh.crowded()
	sh.len -= dropped
	if wasCrowded && dropped < sh.room/16 || due && len(sh.entries) > 8*sh.len+2*overhang {
		sh.resize()
	}
	if due {
		sh.tidyAt = sh.now + tidyEvery
	}
	return dropped
}

// resize moves the states to an array that suits their number.
func (sh *Shard[S, X]) resize() {
	size := sh.len + sh.len*2/7
	if sh.len < smallShard {
		size = 4*sh.len + 2
	}
	old := sh.entries
	sh.entries = allocate[S](size)
	size = len(sh.entries)
	sh.homes, sh.room = uint64(size-min(size/4, overhang)), size-size/8
	if sh.len < smallShard {
		sh.room = size / 2
	}

	next := 0
	for i := range old {
		if e := &old[i]; e.id != 0 {
			if next = max(sh.home(e.id), next); next == len(sh.entries) {
				sh.entries = extend(sh.entries)
			}
			sh.entries[next] = *e
			next++
		}
	}
}

// allocate returns at least n gaps: all that the allocator sets aside for them.
func allocate[S any](n int) []entry[S] {
	entries := slices.Grow([]entry[S](nil), n)
	return entries[:cap(entries)]
}

// extend adds gaps to an array whose overhang has run out.
func extend[S any](entries []entry[S]) []entry[S] {
	longer := allocate[S](len(entries) + 1 + min(len(entries)/4, overhang))
	copy(longer, entries)
	return longer
}
