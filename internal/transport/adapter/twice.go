package adapter

import (
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A request is one call, however many middlewares of a Guard see it under one name. So each
// middleware must be able to find the call that another has made further out.
//
// A value in the request's context would be the usual way. But that takes a copy of the request,
// which costs several times as much as all the rest of the middleware. There are two ways instead:
//
//   - A middleware unwraps the response writer that it is given, and may come to the writer of
//     another. That is enough while a Guard has a single [Layer].
//   - Between two layers, other middleware may hide the writer. So once a Guard has several, their
//     calls are also listed in a table, by the address of something that stays with the request.

// An Identity tells whether two middlewares would make the same call of a request.
type Identity struct {
	Guard    *spillway.Guard
	Resource string
	// Target tells a request from another that its handler makes up and serves in this process.
	Target string
}

// anyResource is the resource of an [Identity] that any call of the request covers.
const anyResource = ""

// Covers reports whether a call with this identity has met all the rules of inner, in any spelling.
func (id Identity) Covers(inner Identity) bool {
	if id.Guard != inner.Guard || id.Target != inner.Target {
		return false
	}
	if id.Resource == inner.Resource || inner.Resource == anyResource {
		return true
	}
	key := route.Key(inner.Resource)
	hasKey := func(resource string) bool { return route.Key(resource) == key }
	return hasKey(id.Resource) || slices.ContainsFunc(route.Split(id.Resource), hasKey)
}

// A Listing is a call's row in the table. It must not move while it is listed.
type Listing struct {
	// Address is that of something which only this request has, and keeps alive.
	Address  uintptr
	Identity Identity
	Entry    entry.Entry
	// HiddenFrom, if set, is a layer that is not to find the listing.
	HiddenFrom *Layer

	next *Listing
}

// addressOf returns the address of a map of headers, or 0 if there is none.
func addressOf(header http.Header) uintptr { return uintptr(reflect.ValueOf(header).UnsafePointer()) }

// A bucket is the listings whose addresses have one hash.
type bucket struct {
	mu    sync.Mutex
	first atomic.Pointer[Listing] // changed under the lock
}

const bucketBits = 12

var buckets [1 << bucketBits]bucket

// bucketOf spreads addresses, which clients cannot choose, by multiplying with the golden ratio.
func bucketOf(address uintptr) *bucket {
	return &buckets[uint64(address)*0x9E3779B97F4A7C15>>(64-bucketBits)]
}

// findOuter returns the call in flight that a layer further out has made of a request.
func (layer *Layer) findOuter(resource string, r *http.Request, w http.ResponseWriter) (outer entry.Entry, found bool) {
	id := Identity{layer.Guard, resource, r.RequestURI}
	outer, found = findBeneath(w, id)
	if found || layer.isAlone() {
		return outer, found
	}
	outer, found = layer.Find(addressOf(w.Header()), id)
	if found {
		return outer, true
	}
	return layer.Find(addressOf(r.Header), id)
}

// wrapsOurs reports whether w is the writer of an adapter, or wraps one.
func wrapsOurs(w http.ResponseWriter) bool {
	for ; w != nil; w = unwrap(w) {
		if _, ok := w.(progressWriter); ok {
			return true
		}
	}
	return false
}

// findBeneath returns the call in flight of a writer that w wraps.
func findBeneath(w http.ResponseWriter, id Identity) (outer entry.Entry, found bool) {
	for ; w != nil; w = unwrap(w) {
		ours, ok := w.(progressWriter)
		if !ok {
			continue
		}
		if call := ours.progress().call; call != nil && call.identity.Covers(id) {
			return call.entry, true
		}
	}
	return entry.Entry{}, false
}

// Find returns the call in flight that a layer further out has made of a request.
func (layer *Layer) Find(address uintptr, id Identity) (outer entry.Entry, found bool) {
	b := bucketOf(address)
	if address == 0 || b.first.Load() == nil {
		return entry.Entry{}, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := b.first.Load(); l != nil; l = l.next {
		if l.Address == address && l.HiddenFrom != layer && l.Identity.Covers(id) {
			return l.Entry, true
		}
	}
	return entry.Entry{}, false
}

// Add lists the call, until [Listing.Remove].
func (l *Listing) Add() {
	b := bucketOf(l.Address)
	b.mu.Lock()
	l.next = b.first.Swap(l)
	b.mu.Unlock()
}

// Remove undoes [Listing.Add].
func (l *Listing) Remove() {
	b := bucketOf(l.Address)
	b.mu.Lock()
	if previous := b.first.Load(); previous == l {
		b.first.Store(l.next)
	} else {
		for previous.next != l {
			previous = previous.next
		}
		previous.next = l.next
	}
	b.mu.Unlock()
}
