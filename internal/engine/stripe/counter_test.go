package stripe

import "testing"

func TestCounterLosesNothingWhenItSpreads(t *testing.T) {
	var c Counter
	c.Add(1, 10)
	c.Spread()
	take := func(lane uint32, n int64) bool {
		taken, enough := c.Take(lane, n)
		return taken && enough
	}
	if take(1, 1) {
		t.Error("took from a new stripe")
	}
	c.Distribute(1, int64(3*c.Len()+1))
	if take(0, 4) || !take(0, 3) || !take(1, 4) {
		t.Error("the deal was not 3 for each lane and 1 more for the dealer")
	}
	want := int64(10 + 3*(c.Len()-2))
	if sum, drained, left := c.Sum(), c.Drain(), c.Sum(); sum != want || drained != want || left != 0 {
		t.Errorf("sum %d, drained %d, left %d; want %d, %[4]d, 0", sum, drained, left, want)
	}
}
