package stripe

import (
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestCounterLosesNothingWhenItSpreads(t *testing.T) {
	var c Counter
	c.Add(1, 10)
	c.Spread()
	take := func(stripe uint32, n int64) bool {
		taken, enough := c.Take(stripe, n)
		return taken && enough
	}
	if take(1, 1) {
		t.Error("took from a new stripe")
	}
	c.Distribute(1, int64(3*c.Len()+1))
	if take(0, 4) || !take(0, 3) || !take(1, 4) {
		t.Error("the shares were not 3 for each stripe and 1 more for stripe 1")
	}
	want := int64(10 + 3*(c.Len()-2))
	check.Equal(t, "Sum", c.Sum(), want)
	check.Equal(t, "Drain", c.Drain(), want)
	check.Equal(t, "Sum after Drain", c.Sum(), 0)
}
