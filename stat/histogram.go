package stat

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Bins divide each doubling of the latency into four.
const (
	binUnit    = 256 * time.Nanosecond // the width of the narrowest bins
	splitBits  = 2
	splitCount = 1 << splitBits
	binCount   = 128
)

// A histogram counts latencies.
type histogram [binCount]atomic.Uint32

func (h *histogram) add(latency time.Duration, weight uint32) {
	h[binOf(latency)].Add(weight)
}

func (h *histogram) clear() {
	for i := range h {
		// Most bins are empty, and a load costs a fraction of a store.
		if h[i].Load() != 0 {
			h[i].Store(0)
		}
	}
}

func binOf(latency time.Duration) int {
	units := uint64(max(latency, 0) / binUnit)
	shift := max(bits.Len64(units)-splitBits-1, 0)
	return min(shift*splitCount+int(units>>shift), binCount-1)
}

// midpoint returns the latency that stands for a bin.
func midpoint(bin int) time.Duration {
	shift := max(bin/splitCount-1, 0)
	width := binUnit << shift
	return time.Duration(bin-shift*splitCount)*width + width/2
}

// A distribution is the sum of histograms, taken to read quantiles from.
type distribution struct {
	bins  [binCount]int64
	total int64
}

func (d *distribution) include(h *histogram) {
	for i := range h {
		n := int64(h[i].Load())
		d.bins[i] += n
		d.total += n
	}
}

func (d *distribution) quantile(q float64) time.Duration {
	rank := int64(math.Ceil(q * float64(d.total)))
	for i, n := range d.bins {
		if rank -= n; n > 0 && rank <= 0 {
			return midpoint(i)
		}
	}
	return 0
}
