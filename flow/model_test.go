package flow

import (
	"math/big"
	"slices"
	"time"

	"github.com/spillway-go/spillway/rules"
)

// A model is an algorithm written as its definition reads: it remembers every
// use, and works in exact fractions.
type model interface {
	// admits reports whether n permits are free at now, given the uses so far.
	admits(uses []use, now time.Duration, n int64) bool
}

type use struct {
	at time.Duration
	n  int64
}

// A spec is a rate rule in exact numbers.
type spec struct {
	permits, burst *big.Rat
	period         time.Duration
}

func rat(n int64) *big.Rat { return big.NewRat(n, 1) }

func (s spec) rule(algorithm rules.Algorithm) rules.Flow {
	permits, _ := s.permits.Float64()
	limit := rules.Rate(permits, s.period)
	if algorithm == rules.TokenBucket || algorithm == rules.LeakyBucket {
		burst, _ := s.burst.Float64()
		limit = limit.WithBurst(burst)
	}
	return rules.Flow{Resource: "A", Limit: limit, Algorithm: algorithm}
}

// earned returns the permits that the rate yields in d.
func (s spec) earned(d time.Duration) *big.Rat {
	return new(big.Rat).Mul(s.permits, big.NewRat(int64(d), int64(s.period)))
}

// window returns the whole limit, and the shortest period that yields it.
func (s spec) window() (limit int64, period time.Duration) {
	for rat(limit).Cmp(s.permits) < 0 {
		limit++
	}
	exact := new(big.Rat).Quo(rat(limit*int64(s.period)), s.permits)
	period = time.Duration(new(big.Int).Quo(exact.Num(), exact.Denom()).Int64())
	if !exact.IsInt() {
		period++
	}
	return limit, period
}

// debt replays the uses, and returns how many permits the rate has yet to repay.
func (s spec) debt(uses []use, now time.Duration) *big.Rat {
	debt, last := new(big.Rat), time.Duration(0)
	for _, u := range append(slices.Clip(uses), use{at: now}) {
		// A use in the first nanosecond after the debt was repaid counts from that moment.
		if debt.Sub(debt, s.earned(u.at-last)).Cmp(s.earned(-1)) <= 0 || u.n == 0 && debt.Sign() < 0 {
			debt.SetInt64(0)
		}
		debt.Add(debt, rat(u.n))
		last = u.at
	}
	return debt
}

type slidingModel struct {
	limit  int64
	period time.Duration
}

func (m slidingModel) admits(uses []use, now time.Duration, n int64) bool {
	for _, u := range uses {
		if now < u.at+m.period {
			n += u.n
		}
	}
	return n <= m.limit
}

type fixedModel struct {
	limit  int64
	period time.Duration
	origin time.Time
}

func (m fixedModel) admits(uses []use, now time.Duration, n int64) bool {
	number := func(t time.Duration) int64 { return m.origin.Add(t).UnixNano() / int64(m.period) }
	for _, u := range uses {
		if number(u.at) == number(now) {
			n += u.n
		}
	}
	return n <= m.limit
}

type tokenModel struct{ spec }

func (m tokenModel) admits(uses []use, now time.Duration, n int64) bool {
	debt := m.debt(uses, now)
	return debt.Add(debt, rat(n)).Cmp(m.burst) <= 0
}

type leakyModel struct{ spec }

func (m leakyModel) admits(uses []use, now time.Duration, _ int64) bool {
	return m.debt(uses, now).Cmp(m.burst) <= 0
}

func modelOf(algorithm rules.Algorithm, s spec, origin time.Time) model {
	limit, period := s.window()
	switch algorithm {
	case rules.SlidingWindow:
		return slidingModel{limit, period}
	case rules.FixedWindow:
		return fixedModel{limit, period, origin}
	case rules.TokenBucket:
		return tokenModel{s}
	default:
		return leakyModel{s}
	}
}
