// Package store is what a cluster rule and its store say to each other.
package store

import (
	"context"
	"time"
)

// A Store counts rates for many processes, by a clock of its own.
type Store interface {
	// Do carries out a request, or fails once the store has had its timeout. If ctx ends
	// first it may return ctx's error, and then gives back what the request was granted.
	Do(ctx context.Context, r Request) (Reply, error)
}

// A Key names one state, alike in every process.
type Key [16]byte

// An Op is what a request asks for.
type Op uint8

// The operations.
const (
	Take   Op = iota + 1 // take the permits, now or at a turn within Patience
	Owe                  // count them whether or not they are free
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

// A Limit is a rate above 0, in the terms of a store's clock.
type Limit struct {
	Algorithm Algorithm
	// A window holds Size permits for Unit microseconds.
	//
	// A bucket counts in ticks, so that nothing need be rounded: it holds Size of them,
	// a permit is Unit, and Rate drain in each microsecond.
	Size, Unit, Rate float64
}

// A Request is one operation on one state.
type Request struct {
	Op       Op
	Key      Key
	Limit    Limit
	Permits  int64
	Patience time.Duration
	Ticket   int64
}

// A Reply is the outcome of a request, and the state that it left.
type Reply struct {
	// Granted is set if the permits were counted, and Ticket then says where.
	Granted bool
	Ticket  int64
	// Wait is how long until they may be used or, if they were refused, would be free.
	Wait time.Duration

	Used      float64
	Remaining int64
	Reset     time.Duration

	// Partial is set while the store is lost for some other keys.
	Partial bool
}
