// Package stripe spreads values that every call writes over several cache
// lines, so that processors stop taking turns on one.
//
// A value starts as a single stripe and spreads only after two calls have met
// on it, so the many resources that are never contended stay small. Callers
// choose a stripe by lane: any number that tends to stay with one processor.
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
	spread atomic.Pointer[[]padded[T]]
}

type padded[T any] struct {
	value T
	_     [cacheLine]byte
}

// At returns the stripe for a lane.
func (s *Set[T]) At(lane uint32) *T {
	if p := s.spread.Load(); p != nil {
		return &(*p)[lane&uint32(len(*p)-1)].value
	}
	return &s.first
}

// Len returns the number of stripes that At chooses from.
func (s *Set[T]) Len() int {
	if p := s.spread.Load(); p != nil {
		return len(*p)
	}
	return 1
}

// Spread gives s more stripes than there are processors, unless it has them
// already. They start at zero; the first stripe keeps what it holds.
func (s *Set[T]) Spread() {
	if s.spread.Load() != nil {
		return
	}
	n := min(1<<bits.Len(uint(2*runtime.GOMAXPROCS(0)-1)), maxStripes)
	s.spread.CompareAndSwap(nil, new(make([]padded[T], n)))
}

// All yields every stripe that may have been written.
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

// Increment adds one to a stripe's count and returns the result. It also
// reports whether another processor wrote the count at the same moment.
func Increment(count *atomic.Int64) (n int64, collided bool) {
	before := count.Load()
	n = count.Add(1)
	return n, n != before+1
}
