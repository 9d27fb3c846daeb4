package adapter

import "sync"

// A Pool reuses what an adapter needs for each request. Nothing that a handler can reach may be in
// one: some frameworks write an answer after the middleware has returned.
type Pool[T any] struct{ pool sync.Pool }

// Get returns a T that may hold what its last request left in it.
func (p *Pool[T]) Get() *T {
	if x, ok := p.pool.Get().(*T); ok {
		return x
	}
	return new(T)
}

// Put takes x back.
func (p *Pool[T]) Put(x *T) { p.pool.Put(x) }
