package stat

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

// Latencies are counted in bins, ten for each power of ten, from a microsecond to 2,000 s. A bin
// includes its upper edge. The first and the last bin also take the latencies beyond them.
const binCount = 94

// edges holds the lower edge of each bin, and then the upper edge of the last. No edge is more than
// 9/7 of the edge before, so every latency is within an eighth of its bin's [midpoint].
var edges = func() (edges [binCount + 1]time.Duration) {
	decade := [...]time.Duration{800, 1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400}
	copy(edges[:], decade[:])
	for i := len(decade); i < len(edges); i++ {
		edges[i] = 10 * edges[i-len(decade)]
	}
	return edges
}()

// binOf returns the bin of a latency, without a search. The latency's three leading bits choose a
// cell, and a table gives the cell's lowest bin. No cell is wide enough to hold two edges, so the
// answer is that bin or the next.
func binOf(latency time.Duration) int {
	latency = min(max(latency, 0), edges[binCount])
	bin := int(lowestBinOfCell[cellOf(latency)])
	if latency > edges[bin+1] {
		bin++
	}
	return bin
}

// cellOf numbers the ranges that divide each doubling into four. For example, 1024 to 1279 is one
// cell, and the next three start at 1280, 1536 and 1792.
func cellOf(latency time.Duration) int {
	shift := max(bits.Len64(uint64(latency))-3, 0)
	return shift*4 + int(latency>>shift)
}

var lowestBinOfCell = func() (bins [256]uint8) {
	for bin := binCount - 1; bin >= 0; bin-- {
		for cell := range cellOf(edges[bin+1]) + 1 {
			bins[cell] = uint8(bin)
		}
	}
	return bins
}()

// midpoint returns the latency that stands for a bin. It is the harmonic mean of the bin's edges,
// which has the same relative error at both.
func midpoint(bin int) time.Duration {
	low, high := float64(edges[bin]), float64(edges[bin+1])
	return time.Duration(2 * low * high / (low + high))
}

// A distribution is the number of calls in each bin.
type distribution [binCount]uint32

// quantiles returns the latencies at three ascending quantiles, or zeros if there are no calls.
func (d *distribution) quantiles(quantiles [3]float64) (latencies [3]time.Duration) {
	bin := slices.IndexFunc(d[:], func(n uint32) bool { return n > 0 })
	if bin < 0 {
		return latencies
	}
	var total int64
	for _, n := range d {
		total += int64(n)
	}
	var below int64 // the calls in the bins before bin
	for i, q := range quantiles {
		rank := int64(math.Ceil(q * float64(total)))
		for below+int64(d[bin]) < rank {
			below += int64(d[bin])
			bin++
		}
		latencies[i] = midpoint(bin)
	}
	return latencies
}

// addTo adds the calls to a histogram.
func (d *distribution) addTo(h *Histogram) {
	i := 0
	for bin, n := range d {
		if n == 0 {
			continue
		}
		for i < len(bounds) && bounds[i] <= edges[bin] {
			i++
		}
		h.Counts[i] += uint64(n)
		h.Seconds += float64(n) * midpoint(bin).Seconds()
	}
}
