package keyed

import (
	"iter"
	"slices"
	"sync/atomic"
)

// A Policy is one version of a rule.
type Policy interface {
	comparable
	// Retired reports whether it has been replaced.
	Retired() bool
}

// Policies are those that count in one table. A rule that is split leaves its table
// to several, and a key's hash does not tell whose it is. The zero Policies is empty.
type Policies[P Policy] struct {
	list atomic.Pointer[[]P]
}

// Add notes a policy. It may run beside the other methods, but not beside itself.
func (s *Policies[P]) Add(p P) {
	list := s.all()
	if len(list) > 0 && list[len(list)-1] == p {
		return
	}
	if len(list) == cap(list) { // so that pruning is paid for by the additions
		list = slices.Collect(s.InForce())
		list = slices.Grow(list, len(list))
	}
	s.list.Store(new(append(list, p)))
}

// InForce yields the policies that have not been retired.
func (s *Policies[P]) InForce() iter.Seq[P] {
	return func(yield func(P) bool) {
		for _, p := range s.all() {
			if !p.Retired() && !yield(p) {
				return
			}
		}
	}
}

// Sole returns the policy in force, if there is exactly one.
func (s *Policies[P]) Sole() (sole P, ok bool) {
	for p := range s.InForce() {
		if ok {
			return sole, false
		}
		sole, ok = p, true
	}
	return sole, ok
}

func (s *Policies[P]) all() []P {
	if list := s.list.Load(); list != nil {
		return *list
	}
	return nil
}
