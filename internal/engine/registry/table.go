package registry

import (
	"sync/atomic"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A table is a hash table of chains. It is read without a lock, and written under the registry's.
// Every call looks its resource up, and with a [sync.Map] only the clock would cost that call more.
//
// A node is never modified, and a writer replaces a bucket or the whole array in one atomic store.
// So a reader always walks a complete list.
type table struct {
	buckets atomic.Pointer[[]bucket] // the length is a power of two
	len     int
}

// A bucket is the head of a list of nodes.
type bucket = atomic.Pointer[node]

type node struct {
	hash  uint64
	chain *chain.Chain
	next  *node
}

func (t *table) init() { t.buckets.Store(new(make([]bucket, 64))) }

func (t *table) bucket(hash uint64) *bucket { return bucketIn(*t.buckets.Load(), hash) }

func bucketIn(buckets []bucket, hash uint64) *bucket { return &buckets[hash&uint64(len(buckets)-1)] }

func push(b *bucket, hash uint64, ch *chain.Chain) { b.Store(&node{hash, ch, b.Load()}) }

func (t *table) find(hash uint64) *chain.Chain {
	for n := t.bucket(hash).Load(); n != nil; n = n.next {
		if n.hash == hash {
			return n.chain
		}
	}
	return nil
}

// add adds a chain whose hash is not in the table.
func (t *table) add(hash uint64, ch *chain.Chain) {
	t.reserve(1)
	push(t.bucket(hash), hash, ch)
	t.len++
}

// reserve makes room for n more chains. There are at least twice as many buckets as chains.
func (t *table) reserve(n int) {
	old := *t.buckets.Load()
	size := len(old)
	for size < 2*(t.len+n) {
		size *= 2
	}
	if size == len(old) {
		return
	}
	grown := make([]bucket, size)
	for i := range old {
		for n := old[i].Load(); n != nil; n = n.next {
			push(bucketIn(grown, n.hash), n.hash, n.chain)
		}
	}
	t.buckets.Store(&grown)
}

// remove takes out a chain that is in the table, and tells it so: calls may still be on it.
func (t *table) remove(hash uint64) {
	var rest bucket
	for n := t.bucket(hash).Load(); n != nil; n = n.next {
		if n.hash == hash {
			n.chain.Drop()
		} else {
			push(&rest, n.hash, n.chain)
		}
	}
	t.bucket(hash).Store(rest.Load())
	t.len--
}

func (t *table) each(f func(*chain.Chain)) {
	buckets := *t.buckets.Load()
	for i := range buckets {
		for n := buckets[i].Load(); n != nil; n = n.next {
			f(n.chain)
		}
	}
}
