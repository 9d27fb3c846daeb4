package registry

import (
	"sync/atomic"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A table maps hashes to chains. It is read without a lock and written under the
// registry's. Every call looks its resource up, and a [sync.Map] would be the
// dearest part of that call after the clock.
type table struct {
	lists atomic.Pointer[[]atomic.Pointer[link]] // the length is a power of two
	len   int
}

// A link is never modified, so a reader always walks a whole list.
type link struct {
	hash  uint64
	chain *chain.Chain
	next  *link
}

func (t *table) init() { t.lists.Store(new(make([]atomic.Pointer[link], 64))) }

func (t *table) find(hash uint64) *chain.Chain {
	for l := t.list(hash).Load(); l != nil; l = l.next {
		if l.hash == hash {
			return l.chain
		}
	}
	return nil
}

func (t *table) add(hash uint64, ch *chain.Chain) {
	if old := *t.lists.Load(); 2*t.len >= len(old) {
		grown := make([]atomic.Pointer[link], 2*len(old))
		for i := range old {
			for l := old[i].Load(); l != nil; l = l.next {
				push(&grown[l.hash&uint64(len(grown)-1)], l.hash, l.chain)
			}
		}
		t.lists.Store(&grown)
	}
	push(t.list(hash), hash, ch)
	t.len++
}

func (t *table) remove(hash uint64) {
	var rest atomic.Pointer[link]
	for l := t.list(hash).Load(); l != nil; l = l.next {
		if l.hash != hash {
			push(&rest, l.hash, l.chain)
		} else {
			l.chain.Drop()
		}
	}
	t.list(hash).Store(rest.Load())
	t.len--
}

func (t *table) each(f func(*chain.Chain)) {
	lists := *t.lists.Load()
	for i := range lists {
		for l := lists[i].Load(); l != nil; l = l.next {
			f(l.chain)
		}
	}
}

func (t *table) list(hash uint64) *atomic.Pointer[link] {
	lists := *t.lists.Load()
	return &lists[hash&uint64(len(lists)-1)]
}

func push(list *atomic.Pointer[link], hash uint64, ch *chain.Chain) {
	list.Store(&link{hash, ch, list.Load()})
}
