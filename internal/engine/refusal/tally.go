package refusal

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/stripe"
)

// watchedKeys is how many keys a Tally counts at a time. Any key with more than
// one in that many of the blocks is among them.
const watchedKeys = 64

// A Tally counts the blocks of a rule, across its versions. The zero Tally is
// ready to use.
type Tally struct {
	reasons   atomic.Pointer[counters] // a list, since most rules have one reason
	fullUntil atomic.Int64             // before this time, a full table is no news

	mu   sync.Mutex
	keys []watchedKey // the space-saving summary of Metwally, Agrawal and El Abbadi
}

// counters count the blocks for one reason.
type counters struct {
	reason              entry.Reason
	blocked, wouldBlock stripe.Counter
	next                atomic.Pointer[counters]
}

// A ReasonCount is the calls that were blocked for one reason, and those that a dry run
// would have blocked.
type ReasonCount struct {
	Reason              entry.Reason
	Blocked, WouldBlock int64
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

func (t *Tally) of(reason entry.Reason) *counters {
	for link := &t.reasons; ; {
		switch c := link.Load(); {
		case c == nil:
			link.CompareAndSwap(nil, &counters{reason: reason})
		case c.reason == reason:
			return c
		default:
			link = &c.next
		}
	}
}

// Counts returns the counts for these reasons, and then for any other that has had a block.
func (t *Tally) Counts(reasons ...entry.Reason) []ReasonCount {
	list := make([]ReasonCount, len(reasons))
	for i, reason := range reasons {
		list[i].Reason = reason
	}
	for c := t.reasons.Load(); c != nil; c = c.next.Load() {
		count := ReasonCount{c.reason, c.blocked.Sum(), c.wouldBlock.Sum()}
		if i := slices.Index(reasons, c.reason); i >= 0 {
			list[i] = count
		} else {
			list = append(list, count)
		}
	}
	return list
}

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
