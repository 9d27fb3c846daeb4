package uint128

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func wide(x uint64) *big.Int { return new(big.Int).SetUint64(x) }

func toBig(x Uint) *big.Int {
	n := wide(x.hi)
	return n.Lsh(n, 64).Add(n, wide(x.lo))
}

func product(x, y *big.Int) *big.Int { return new(big.Int).Mul(x, y) }

func lesser(x, y *big.Int) *big.Int {
	if x.Cmp(y) < 0 {
		return x
	}
	return y
}

// word returns a number of any length, and often one at the edge of a carry.
func word(r *rand.Rand) uint64 {
	switch shift := r.IntN(65); r.IntN(4) {
	case 0:
		return math.MaxUint64 >> shift
	case 1:
		return 1 << shift
	case 2:
		return r.Uint64N(3)
	default:
		return r.Uint64() >> shift
	}
}

func TestSumsAndOrderAgreeWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		x, y := Uint{word(r), word(r)}, Uint{word(r), word(r)}
		a, b := toBig(x), toBig(y)
		check := func(what string, got Uint, want *big.Int) {
			t.Helper()
			if toBig(got).Cmp(want) != 0 {
				t.Fatalf("%s of %v and %v = %v, want %v", what, a, b, toBig(got), want)
			}
		}
		sum, least := new(big.Int).Add(a, b), lesser(a, b)
		if sum.BitLen() <= 128 {
			check("Add", x.Add(y), sum)
		}
		check("Sub", x.Sub(y), new(big.Int).Sub(a, least))
		check("Min", Min(x, y), least)
		check("Max", Max(x, y), new(big.Int).Sub(sum, least))
		check("Mul of the low words", Mul(x.lo, y.lo), product(wide(x.lo), wide(y.lo)))
		check("FromBig of the first", FromBig(a), a)
		if x.Less(y) != (a.Cmp(b) < 0) || x.IsZero() != (a.Sign() == 0) {
			t.Fatalf("%v: Less(%v) = %t and IsZero() = %t", a, b, x.Less(y), x.IsZero())
		}
		if want, _ := a.Float64(); math.Abs(x.Float()-want) > want*0x1p-51 {
			t.Fatalf("Float of %v = %v, want %v", a, x.Float(), want)
		}
	}
}

func TestQuotientsAgreeWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 20_000 {
		x, num, denom, limit := Uint{word(r), word(r)}, word(r), max(word(r), 1), word(r)
		if r.IntN(2) == 0 { // at the limit, or next to it
			x = Mul(denom, limit).Add(Uint{lo: r.Uint64N(3)}).Sub(Uint{lo: 1})
		}
		a := toBig(x)
		check := func(what string, got, want *big.Int) {
			t.Helper()
			if got.Cmp(want) != 0 {
				t.Fatalf("%s of %v by %d, up to %d, = %v, want %v (numerator %d)", what, a, denom, limit, got, want, num)
			}
		}
		whole, rest := new(big.Int).QuoRem(a, wide(denom), new(big.Int))
		ceiling := new(big.Int).Add(whole, big.NewInt(int64(rest.Sign())))
		if whole.Cmp(wide(limit)) >= 0 {
			rest = wide(0)
		}
		scaled := new(big.Int).Quo(product(a, wide(num)), wide(denom))

		gotWhole, gotRest := x.Div(denom, limit)
		check("Div", wide(gotWhole), lesser(whole, wide(limit)))
		check("the rest", wide(gotRest), rest)
		check("CeilDiv", wide(x.CeilDiv(denom, limit)), lesser(ceiling, wide(limit)))
		check("Scale", toBig(x.Scale(num, denom, limit)), lesser(scaled, product(wide(limit), wide(num))))
	}
}
