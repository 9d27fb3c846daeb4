package refusal

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/stripe"
)

// watchedKeys is how many keys a Tally counts at a time. Any key with more than
// one in that many of the blocks is among them.
const watchedKeys = 64

// A Tally counts the blocks of a rule, across its versions. The zero Tally is
// ready to use.
type Tally struct {
	blocked, wouldBlock stripe.Counter
	fullUntil           atomic.Int64 // before this time, a full table is no news

	mu   sync.Mutex
	keys []watchedKey // the space-saving summary of Metwally, Agrawal and El Abbadi
}

// A KeyCount is a key, and how many of its calls are known to have been blocked.
type KeyCount struct {
	Key     string
	Blocked int64
}

type watchedKey struct {
	KeyCount
	hash  uint64
	bound int64 // Blocked, and what it may have had before it was watched
}

// Counts returns the number of calls that were blocked, and of those that a dry run
// would have blocked.
func (t *Tally) Counts() (blocked, wouldBlock int64) { return t.blocked.Sum(), t.wouldBlock.Sum() }

// MostBlocked returns up to n keys, the most blocked first.
func (t *Tally) MostBlocked(n int) []KeyCount {
	var list []KeyCount
	t.mu.Lock()
	for _, k := range t.keys {
		list = append(list, k.KeyCount)
	}
	t.mu.Unlock()

	slices.SortFunc(list, func(a, b KeyCount) int { return cmp.Or(cmp.Compare(b.Blocked, a.Blocked), cmp.Compare(a.Key, b.Key)) })
	return list[:min(n, len(list))]
}

// note counts a block of key, and returns the key as it is shown.
func (t *Tally) note(env *chain.Env, key string) string {
	hash := env.Hash(key)
	t.mu.Lock()
	defer t.mu.Unlock()

	least := 0
	for i := range t.keys {
		k := &t.keys[i]
		if k.hash == hash {
			k.Blocked++
			k.bound++
			return k.Key
		}
		if k.bound < t.keys[least].bound {
			least = i
		}
	}
	if len(t.keys) < watchedKeys {
		least, t.keys = len(t.keys), append(t.keys, watchedKey{})
	}
	k := &t.keys[least]
	*k = watchedKey{KeyCount{env.Shorten(key), 1}, hash, k.bound + 1}
	return k.Key
}
