// Package chain takes a call through the rules of its resource.
//
// A resource has a [Chain], which holds its statistics and a [Plan]: the steps
// that its rules were compiled to. Steps are state machines that are handed the
// time. Only this package sleeps.
package chain

import (
	"math"
	"time"

	"github.com/spillway-go/spillway/internal/engine/keyed"
)

// Two times that stand for a call's turn when it has none on the clock.
const (
	Never   = time.Duration(math.MaxInt64) // not under these rules
	Unknown = Never - 1                    // when other calls make room
)

// A Step is one check of a call. It must be safe for concurrent use.
type Step interface {
	// Enter admits the call and fills in the grant, or returns the error that
	// blocks it. A [Queue] may also return the result of [Call.Postpone].
	Enter(c *Call, g *Grant) error
	// Exit is called once for each grant.
	Exit(c *Call, g *Grant, o Outcome)
}

// A Grant is what a step remembers of a call. It starts with arbitrary content.
type Grant struct {
	Charge
	Key keyed.Key
	// Place is set by a [Queue] if the permits are those of a place in it.
	Place Place
	// Remote is for the steps of a cluster rule.
	Remote Remote
}

// Remote is what a store has said of a call.
type Remote struct {
	Lost      bool // nothing: it could not be asked
	Known     bool // the rest still holds
	Remaining int64
	FreeAt    time.Duration
}

// A Charge is permits that a step has counted.
type Charge struct {
	Ticket  int64 // where they were counted, in the step's own terms
	Permits int64
}

// A Meter is a step that counts permits over time.
type Meter interface {
	// Weighs reports whether the call's weight decides what it is charged.
	Weighs() bool
	// Owe counts more permits for an admitted call, whether or not they are free.
	Owe(c *Call, g *Grant, permits int64, now time.Duration) Charge
	// Refund gives back all or part of a charge.
	Refund(c *Call, g *Grant, part Charge, now time.Duration)
	// Quota returns what is left for calls like c, if the step limits them.
	Quota(c *Call, g *Grant, now time.Duration) (Quota, bool)
}

// A Quota is the state of a limit.
type Quota struct {
	Limit, Remaining int64
	Reset            time.Duration
}

// An Outcome is how a call ended.
type Outcome uint8

// The outcomes of a call.
const (
	Succeeded Outcome = iota
	Failed
	Ignored
	Canceled
	Blocked // it did not start after all
)
