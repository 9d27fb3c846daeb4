package spillgrpc

import (
	"context"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/transport/adapter"
)

// An admission is the context that the handler of an admitted call gets. It lets an interceptor
// further in see that the call is counted already.
type admission struct {
	context.Context
	identity adapter.Identity
	entry    entry.Entry
}

type admissionKey struct{}

func (a *admission) Value(key any) any {
	if key == (admissionKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// isAdmitted reports whether an interceptor further out has this call in flight.
func isAdmitted(ctx context.Context, id adapter.Identity) bool {
	for {
		a, ok := ctx.Value(admissionKey{}).(*admission)
		if !ok {
			return false
		}
		if a.identity.Covers(id) && chain.Handle(a.entry).InFlight() {
			return true
		}
		ctx = a.Context
	}
}
