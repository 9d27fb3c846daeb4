package stripe

import "sync/atomic"

// A Counter is a striped sum that is never negative, such as a count of events or a stock of
// permits. The zero Counter is ready to use.
//
// When Add or Take reports a collision with another processor, the caller should call Spread. They
// do not call it themselves, because they would then be too large to be inlined.
type Counter struct {
	Set[atomic.Int64]
}

// Add adds n to a stripe.
func (c *Counter) Add(stripe uint32, n int64) (collided bool) {
	count := c.At(stripe)
	return count.Load()+n != count.Add(n)
}

// Take subtracts n from a stripe, if the stripe holds that much. If it held enough and yet n was
// not taken, there was a collision.
func (c *Counter) Take(stripe uint32, n int64) (taken, enough bool) {
	count := c.At(stripe)
	held := count.Load()
	return held >= n && count.CompareAndSwap(held, held-n), held >= n
}

// Distribute adds n to all the stripes in equal shares. The remainder goes to the given stripe.
func (c *Counter) Distribute(stripe uint32, n int64) {
	stripes := c.Len()
	if share := n / int64(stripes); share > 0 {
		for i := range uint32(stripes) {
			c.At(i).Add(share)
		}
	}
	c.At(stripe).Add(n % int64(stripes))
}

// Drain empties every stripe, and returns what they held.
func (c *Counter) Drain() (sum int64) {
	for count := range c.All() {
		// A swap would take the cache line from its processor, so empty stripes are only read.
		if count.Load() != 0 {
			sum += count.Swap(0)
		}
	}
	return sum
}

// Sum returns what the stripes hold.
func (c *Counter) Sum() (sum int64) {
	for count := range c.All() {
		sum += count.Load()
	}
	return sum
}
