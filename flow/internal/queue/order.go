package queue

import "iter"

// An Order arranges the waiters of one band. It is used under the lock of its queue.
type Order interface {
	// Add adds a waiter, and Remove removes a waiter that was added.
	Add(w *Waiter)
	Remove(w *Waiter)
	// First returns the waiter that is to be served next, or nil if there is none.
	First() *Waiter
	// Last returns the waiter that is to be dropped if the queue is full, or nil if there is none.
	Last() *Waiter
	// All yields the waiters as they will be served.
	All() iter.Seq[*Waiter]
}

// ByArrival returns the order in which the first to come is the first to be served.
func ByArrival() Order { return new(arrivals) }

// arrivals is a doubly linked list. The links are in the waiters, so adding allocates nothing.
type arrivals struct{ first, last *Waiter }

func (a *arrivals) Add(w *Waiter) {
	w.previous = a.last
	if a.last == nil {
		a.first = w
	} else {
		a.last.next = w
	}
	a.last = w
}

func (a *arrivals) Remove(w *Waiter) {
	if w.previous == nil {
		a.first = w.next
	} else {
		w.previous.next = w.next
	}
	if w.next == nil {
		a.last = w.previous
	} else {
		w.next.previous = w.previous
	}
	w.previous, w.next = nil, nil
}

func (a *arrivals) First() *Waiter { return a.first }

func (a *arrivals) Last() *Waiter { return a.last }

func (a *arrivals) All() iter.Seq[*Waiter] {
	return func(yield func(*Waiter) bool) {
		for w := a.first; w != nil; w = w.next {
			if !yield(w) {
				return
			}
		}
	}
}
