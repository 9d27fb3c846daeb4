// Package stripe spreads a value that every call writes over several cache lines, so that
// processors stop taking turns on one line.
//
// A value starts as a single stripe. It spreads only after two calls have collided on it, so the
// many resources that are never contended stay small. A caller chooses its stripe by a number.
// Any number is correct, and a number that tends to stay with one processor is fast.
package stripe

import (
	"iter"
	"math/bits"
	"runtime"
	"sync/atomic"
)

const (
	cacheLine  = 64
	maxStripes = 128
)

// A Set holds the stripes of one value. The zero Set has a single stripe.
type Set[T any] struct {
	first  T
	spread atomic.Pointer[[]padded[T]] // nil, or a power of two in length
}

type padded[T any] struct {
	value T
	_     [cacheLine]byte
}

// At returns the stripe with the given number, modulo [Set.Len].
func (s *Set[T]) At(stripe uint32) *T {
	if p := s.spread.Load(); p != nil {
		return &(*p)[stripe&uint32(len(*p)-1)].value
	}
	return &s.first
}

// Len returns the number of stripes that [Set.At] chooses from.
func (s *Set[T]) Len() int {
	if p := s.spread.Load(); p != nil {
		return len(*p)
	}
	return 1
}

// Spread gives s about twice as many stripes as there are processors, unless it has them already.
// The new stripes start at zero. The first stripe keeps what it holds, but At no longer returns it.
func (s *Set[T]) Spread() {
	if s.spread.Load() != nil {
		return
	}
	n := min(1<<bits.Len(uint(2*runtime.GOMAXPROCS(0)-1)), maxStripes)
	s.spread.CompareAndSwap(nil, new(make([]padded[T], n)))
}

// All yields every stripe that may have been written, the first stripe included.
func (s *Set[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		if !yield(&s.first) {
			return
		}
		if p := s.spread.Load(); p != nil {
			for i := range *p {
				if !yield(&(*p)[i].value) {
					return
				}
			}
		}
	}
}

// Increment adds 1 to a count in a stripe, and returns the result. It also reports whether another
// processor wrote the count at the same moment.
func Increment(count *atomic.Int64) (n int64, collided bool) {
	before := count.Load()
	n = count.Add(1)
	return n, n != before+1
}
