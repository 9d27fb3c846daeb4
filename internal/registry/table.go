package registry

import "sync/atomic"

// A table is a hash table of resources that is read without a lock and written
// under the registry's. Every call looks its resource up, and a [sync.Map] would
// be the dearest part of that call after the clock.
type table struct {
	lists atomic.Pointer[[]atomic.Pointer[link]] // the length is a power of two
	len   int
}

// A link is never modified, so a reader always walks a whole list.
type link struct {
	*resource
	next *link
}

func (t *table) init() { t.lists.Store(new(make([]atomic.Pointer[link], 64))) }

func (t *table) find(hash uint64, name string) *resource {
	for l := t.list(hash).Load(); l != nil; l = l.next {
		if l.hash == hash && (l.name == name || len(name) > maxName) {
			return l.resource
		}
	}
	return nil
}

func (t *table) add(res *resource) {
	if old := *t.lists.Load(); t.len >= len(old) {
		grown := make([]atomic.Pointer[link], 2*len(old))
		for i := range old {
			for l := old[i].Load(); l != nil; l = l.next {
				push(&grown[l.hash&uint64(len(grown)-1)], l.resource)
			}
		}
		t.lists.Store(&grown)
	}
	push(t.list(res.hash), res)
	t.len++
}

func (t *table) remove(res *resource) {
	var rest atomic.Pointer[link]
	list := t.list(res.hash)
	for l := list.Load(); l != nil; l = l.next {
		if l.resource != res {
			push(&rest, l.resource)
		}
	}
	list.Store(rest.Load())
	t.len--
}

func (t *table) list(hash uint64) *atomic.Pointer[link] {
	lists := *t.lists.Load()
	return &lists[hash&uint64(len(lists)-1)]
}

func push(list *atomic.Pointer[link], res *resource) {
	list.Store(&link{res, list.Load()})
}
