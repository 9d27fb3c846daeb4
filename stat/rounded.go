package stat

import "math/bits"

// A rounded is a count in half the space: exact up to 4,096, and within 0.025% beyond.
// It is a floating-point number, whose exponent is above the low fractionBits.
type rounded uint16

const fractionBits = 11

func round(n uint32) rounded {
	shift := max(bits.Len32(n)-fractionBits-1, 0)
	return rounded(uint64(shift)<<fractionBits + (uint64(n)+1<<shift>>1)>>shift)
}

func (r rounded) count() int64 {
	shift := max(int64(r>>fractionBits)-1, 0)
	return (int64(r) - shift<<fractionBits) << shift
}
