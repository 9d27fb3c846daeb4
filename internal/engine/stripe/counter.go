package stripe

import "sync/atomic"

// A Counter is a striped sum that is never negative: a count of events, or a
// stock of permits. The zero Counter is ready to use.
type Counter struct {
	Set[atomic.Int64]
}

// Add and Take are small enough to be inlined, and so leave it to the caller to
// call Spread when they report a collision with another processor.

// Add adds n to a lane's stripe.
func (c *Counter) Add(lane uint32, n int64) (collided bool) {
	stripe := c.At(lane)
	return stripe.Load()+n != stripe.Add(n)
}

// Take subtracts n from a lane's stripe. If that held enough and yet n was not
// taken, there was a collision.
func (c *Counter) Take(lane uint32, n int64) (taken, enough bool) {
	stripe := c.At(lane)
	held := stripe.Load()
	return held >= n && stripe.CompareAndSwap(held, held-n), held >= n
}

// Distribute adds n in equal shares to all lanes. What is left over goes to the given one.
func (c *Counter) Distribute(lane uint32, n int64) {
	lanes := c.Len()
	share := n / int64(lanes)
	if share > 0 {
		for i := range uint32(lanes) {
			c.At(i).Add(share)
		}
	}
	c.At(lane).Add(n % int64(lanes))
}

// Drain empties every stripe and returns what they held.
func (c *Counter) Drain() (sum int64) {
	for stripe := range c.All() {
		// Reading first leaves an empty stripe in its processor's cache.
		if stripe.Load() != 0 {
			sum += stripe.Swap(0)
		}
	}
	return sum
}

// Sum returns what the stripes hold.
func (c *Counter) Sum() (sum int64) {
	for stripe := range c.All() {
		sum += stripe.Load()
	}
	return sum
}
