// Package store defines the requests that a cluster rule sends to the store in which many
// processes count together, and the store's replies.
package store

import (
	"context"
	"time"
)

// A Store counts rates for many processes, by a clock of its own.
type Store interface {
	// Do carries out a request, or fails when the store's timeout has passed. If ctx ends first,
	// Do may return ctx's error, and the store then refunds any permits that it grants later.
	Do(ctx context.Context, r Request) (Reply, error)
}

// A Key names one state. It is the same in every process.
type Key [16]byte

// An Op is what a request asks for.
type Op uint8

// The operations. The Redis script knows them by their numbers.
const (
	Take   Op = iota + 1 // take the permits, now or at a turn within Patience
	Owe                  // count the permits whether or not they are free
	Refund               // give back permits that were counted under Ticket
	Read                 // change nothing
	Reset                // forget the state
	Ping                 // only find out whether the store can write
)

// An Algorithm is a way to count.
type Algorithm uint8

// The algorithms.
const (
	SlidingWindow Algorithm = iota + 1
	FixedWindow
	TokenBucket
	LeakyBucket
)

// A Limit is a rate above 0, in the units of a store's clock.
type Limit struct {
	Algorithm Algorithm
	// A window admits Size permits in Unit microseconds, and has no Rate.
	//
	// A bucket counts in ticks, which are so small that nothing need be rounded. It holds Size
	// ticks, a permit takes Unit ticks, and Rate ticks drain from it in each microsecond.
	Size, Unit, Rate float64
}

// A Request is one operation on one state.
type Request struct {
	Op      Op
	Key     Key
	Limit   Limit
	Permits int64
	// Patience is how long the caller of a Take will wait for its turn.
	Patience time.Duration
	// Ticket is that of the reply whose permits a Refund gives back.
	Ticket int64
}

// A Reply is the outcome of a request, and the state that it left.
type Reply struct {
	// Granted is set if the permits were counted. Ticket then says where, for a Refund.
	Granted bool
	Ticket  int64
	// Wait is the time until the permits may be used or, if they were refused, would be free.
	Wait time.Duration

	// Used and Remaining are the permits that count against the limit and those that are free.
	// Reset is the time until all are free.
	Used      float64
	Remaining int64
	Reset     time.Duration

	// Partial is set while the store is lost for some other keys, as when one node of many is down.
	Partial bool
}
