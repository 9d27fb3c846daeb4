package spillway

import (
	"context"
	"sync/atomic"

	"github.com/spillway-go/spillway/entry"
)

var defaultGuard atomic.Pointer[Guard]

// Default returns the process-wide Guard. Until [SetDefault] is called, that is
// one made on first use, with no options.
func Default() *Guard {
	for {
		if g := defaultGuard.Load(); g != nil {
			return g
		}
		defaultGuard.CompareAndSwap(nil, New())
	}
}

// SetDefault makes g the process-wide Guard. It does not close the one before,
// through which calls in flight still exit. With nil, the next use makes a new one.
func SetDefault(g *Guard) { defaultGuard.Store(g) }

// Entry calls [Guard.Entry] on the [Default] Guard.
func Entry(ctx context.Context, resource string, opts ...entry.Option) (entry.Entry, error) {
	return Default().Entry(ctx, resource, opts...)
}
