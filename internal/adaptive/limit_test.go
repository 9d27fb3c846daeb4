package adaptive_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/adaptive"
	sim "github.com/spillway-go/spillway/internal/servicesim"
)

const least, most = 2, 5000

// A gate is the least that enforces a Limit.
type gate struct {
	adaptive.Limit
	t        *testing.T
	now      time.Duration
	inFlight int64
}

func (g *gate) Sleep(d time.Duration) { g.now += d }

func (g *gate) Enter() func(bool) {
	g.Advance(g.now, g.inFlight)
	if n := g.Permits(); n < least || n > most {
		g.t.Fatalf("the limit is %d", n)
	} else if g.inFlight >= n {
		g.Refuse(1)
		return nil
	}
	g.inFlight++
	start, founder := g.now, g.Enlist()
	return func(failed bool) {
		g.Advance(g.now, g.inFlight)
		g.Learn(adaptive.Call{Latency: max(g.now-start, 1), Permits: 1, Stands: 1, Failed: failed, Founder: founder})
		g.inFlight--
	}
}

// After a service of quite other kinds, a limit leaves a healthy one alone and then protects it.
func TestRecoversFromItsHistory(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		between := func(a, b float64) float64 { return a * math.Pow(b/a, rng.Float64()) }
		g := &gate{t: t}
		g.Bound(least, most)
		for range 6 {
			service := sim.Service{
				Shape: sim.LogNormal(between(0.01, 2)), Shares: rng.IntN(4) == 0, Batch: int(between(1, 20)),
				Timeout: time.Duration(rng.IntN(2)) * time.Duration(between(1e6, 1e10)), Backlog: rng.IntN(2) * int(between(1, 100)),
			}
			p := sim.Phase{Workers: int(between(1, 100)), Work: time.Duration(between(1e6, 1e9))}
			p.Rate = between(0.1, 10) * p.Capacity()
			p.Length = time.Duration(between(10, 3000) / p.Rate * 1e9)
			service.Run(g, seed, p)
		}

		at := func(rate float64, length time.Duration) sim.Phase {
			return sim.Phase{Length: length, Workers: 10, Work: 200 * time.Millisecond, Rate: rate}
		}
		results := sim.Service{Shape: sim.Uniform}.Run(g, seed, at(25, time.Minute), at(25, time.Minute), at(125, 3*time.Minute), at(125, time.Minute))
		if calm, busy := results[1], results[3]; calm.Blocked > 0 || busy.Goodput() < 0.93 || busy.P99() > 2.5 {
			t.Errorf("seed %d: %d healthy calls blocked, then a goodput of %.2f at a p99 of %.1f", seed, calm.Blocked, busy.Goodput(), busy.P99())
		}
	}
}
