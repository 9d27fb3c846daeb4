package simulate

import (
	"maps"
	"slices"
	"time"
)

// maxCounters is how many keys a period follows at once.
const maxCounters = 200_000

// A period is the present second, or minute, of the clock. It counts the permits of each key,
// and at its end adds each count to the histogram of that key's row.
type period struct {
	start     time.Duration
	counters  []counter
	positions map[uint64]int
	crowded   bool // some period has had too many keys
}

type counter struct {
	key     uint64
	permits int64
	into    *histogram
}

func (p *period) moveTo(start time.Duration) {
	if start != p.start {
		p.start = start
		p.settle(func(counter) bool { return true })
	}
}

func (p *period) add(key uint64, into *histogram, permits int64) {
	if i, ok := p.positions[key]; ok {
		p.counters[i].permits += permits
		return
	}
	if p.positions == nil {
		p.positions = make(map[uint64]int)
	}
	// The quietest keys make room, and count afresh if they come again. It is the busy ones that
	// a limit is chosen by.
	if len(p.counters) >= maxCounters {
		p.crowded = true
		for most := int64(1); len(p.counters) > maxCounters/2; most *= 2 {
			p.settle(func(c counter) bool { return c.permits <= most })
		}
	}
	p.positions[key] = len(p.counters)
	p.counters = append(p.counters, counter{key, permits, into})
}

// settle ends some counters. It deletes them one by one because clearing a map takes as long
// as the map was ever large.
func (p *period) settle(ends func(counter) bool) {
	kept := p.counters[:0]
	for _, c := range p.counters {
		if ends(c) {
			c.into.add(c.permits)
			delete(p.positions, c.key)
		} else {
			p.positions[c.key] = len(kept)
			kept = append(kept, c)
		}
	}
	p.counters = kept
}

// exactRates is the greatest rate that a histogram keeps to the last digit.
const exactRates = 10_000

// A histogram says how often each rate was seen. A rate above exactRates is rounded up to four digits.
type histogram struct {
	times       map[int64]int64
	total, peak int64
}

func (h *histogram) add(rate int64) {
	if h.times == nil {
		h.times = make(map[int64]int64)
	}
	step := int64(1)
	for rate/step > exactRates {
		step *= 10
	}
	h.times[(rate+step-1)/step*step]++
	h.total++
	h.peak = max(h.peak, rate)
}

func (h *histogram) rates() Rates {
	return Rates{Median: h.percentile(50), P99: h.percentile(99), Peak: h.peak}
}

// percentile returns the lowest rate that the given percentage of periods did not exceed.
func (h *histogram) percentile(percent int64) int64 {
	var within int64
	for _, rate := range slices.Sorted(maps.Keys(h.times)) {
		within += h.times[rate]
		if within*100 >= h.total*percent {
			return min(rate, h.peak)
		}
	}
	return 0
}
