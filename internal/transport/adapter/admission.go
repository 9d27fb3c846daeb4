package adapter

import (
	"context"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// An Admission is the context that the handler of an admitted request gets. It lets a
// middleware further in see that the request is a call already.
type Admission struct {
	context.Context
	Identity Identity
	Entry    entry.Entry
}

// An Identity tells whether two middlewares see the same call.
type Identity struct {
	Guard    *spillway.Guard
	Resource string
	// Target tells a request from another that its handler makes up, with the same context, and
	// serves in this process.
	Target string
}

type admissionKey struct{}

// Value implements [context.Context].
func (a *Admission) Value(key any) any {
	if key == (admissionKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// Admitted returns the call in flight that a request is already, if it is one.
func Admitted(ctx context.Context, id Identity) (entry.Entry, bool) {
	for {
		a, ok := ctx.Value(admissionKey{}).(*Admission)
		if !ok {
			return entry.Entry{}, false
		}
		if a.Identity.is(id) && chain.Handle(a.Entry).InFlight() {
			return a.Entry, true
		}
		ctx = a.Context
	}
}

// is reports whether a call further out has met all the rules of inner, in any spelling.
func (id Identity) is(inner Identity) bool {
	if id.Guard != inner.Guard || id.Target != inner.Target {
		return false
	}
	if id.Resource == inner.Resource {
		return true
	}
	key := route.Key(inner.Resource)
	for _, resource := range append(route.Split(id.Resource), id.Resource) {
		if route.Key(resource) == key {
			return true
		}
	}
	return false
}
