package stat

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

// Latencies are counted in bins, ten to each power of ten, from a microsecond to 2,000 s.
// A bin includes its upper edge. The first and the last take what lies beyond them too.
const binCount = 94

// edges holds the lower edge of each bin, and then the upper edge of the last. No edge is
// more than 9/7 of the one before, so a bin's midpoint is within an eighth of all that is in
// it. The round numbers that histograms use as bounds are among them.
var edges = func() (edges [binCount + 1]time.Duration) {
	decade := [...]time.Duration{800, 1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400}
	copy(edges[:], decade[:])
	for i := len(decade); i < len(edges); i++ {
		edges[i] = 10 * edges[i-len(decade)]
	}
	return edges
}()

// lowestBin holds the bin of the least latency in each cell.
var lowestBin = func() (bins [256]uint8) {
	for bin := binCount - 1; bin >= 0; bin-- {
		for cell := range cellOf(edges[bin+1]) + 1 {
			bins[cell] = uint8(bin)
		}
	}
	return bins
}()

// cellOf divides each doubling into four. A cell is too narrow to hold two edges.
func cellOf(latency time.Duration) int {
	shift := max(bits.Len64(uint64(latency))-3, 0)
	return shift*4 + int(latency>>shift)
}

func binOf(latency time.Duration) int {
	latency = min(max(latency, 0), edges[binCount])
	bin := int(lowestBin[cellOf(latency)])
	if latency > edges[bin+1] {
		bin++
	}
	return bin
}

// midpoint returns the latency that stands for a bin: the harmonic mean of its edges, which is
// wrong by the same share for both.
func midpoint(bin int) time.Duration {
	low, high := float64(edges[bin]), float64(edges[bin+1])
	return time.Duration(2 * low * high / (low + high))
}

// A distribution is the number of calls in each bin.
type distribution [binCount]uint32

// quantiles returns the latency at each of some ascending shares, or zeros if there are no calls.
func (d *distribution) quantiles(shares [3]float64) (latencies [3]time.Duration) {
	var total, below int64
	for _, n := range d {
		total += int64(n)
	}
	bin := slices.IndexFunc(d[:], func(n uint32) bool { return n > 0 })
	if bin < 0 {
		return latencies
	}
	for i, share := range shares {
		for rank := int64(math.Ceil(share * float64(total))); below+int64(d[bin]) < rank; bin++ {
			below += int64(d[bin])
		}
		latencies[i] = midpoint(bin)
	}
	return latencies
}

var binBounds = HistogramBounds()

// addTo counts the calls in a histogram.
func (d *distribution) addTo(h *Histogram) {
	i := 0
	for bin, n := range d {
		if n == 0 {
			continue
		}
		for i < len(binBounds) && bounds[i] <= edges[bin] {
			i++
		}
		h.Counts[i] += uint64(n)
		h.Seconds += float64(n) * midpoint(bin).Seconds()
	}
}
