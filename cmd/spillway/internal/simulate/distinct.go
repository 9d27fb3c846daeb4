package simulate

import (
	"maps"
	"math/bits"
)

// exactKeys is how many keys are counted exactly. Past that, the error is within about 1%.
const exactKeys = 1 << 16

// A distinct counts different hashes in bounded memory, by Wegman's adaptive sampling: it keeps
// those that start with some number of zeros, and asks for one more when it has too many.
type distinct struct {
	most   int
	zeros  int
	sample map[uint64]struct{}
}

func (d *distinct) add(hash uint64) {
	if bits.LeadingZeros64(hash) < d.zeros {
		return
	}
	if d.sample == nil {
		d.sample = make(map[uint64]struct{})
	}
	for d.sample[hash] = struct{}{}; len(d.sample) > d.most; {
		d.zeros++
		maps.DeleteFunc(d.sample, func(hash uint64, _ struct{}) bool { return bits.LeadingZeros64(hash) < d.zeros })
	}
}

func (d *distinct) count() int64 { return int64(len(d.sample)) << d.zeros }

func (d *distinct) estimated() bool { return d.zeros > 0 }
