// Package flow enforces flow rules: [Rate] limits the permits used in a period,
// and [Concurrency] the permits in flight.
//
// Both are slots that a Guard builds from its rules; programs have no need to
// make their own. They never read the clock or sleep: they are state machines
// that are handed the time by each call.
package flow
