package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

// A stream is calls of one sort. Its curves go by how much of the run has passed, from 0 to 1.
type stream struct {
	resource, ip string
	latency      time.Duration
	perSecond    func(at float64) float64
	failing      func(at float64) float64 // a share of the calls; nil is none
}

var streams = []stream{
	{resource: "GET /products/{id}", latency: 4 * time.Millisecond, perSecond: wave(330, 1)},
	{resource: "GET /cart", latency: 2 * time.Millisecond, perSecond: wave(70, 2)},
	{resource: "POST /checkout", latency: 45 * time.Millisecond, perSecond: wave(42, 3)},
	{resource: "db.query", latency: 28 * time.Millisecond, perSecond: wave(240, 1.5)},
	{resource: "inventory", latency: 9 * time.Millisecond, perSecond: wave(55, 4)},
	{resource: "payments", latency: 120 * time.Millisecond, perSecond: wave(150, 3), failing: rise(0.5, 0.76)},
	{resource: "GET /search", ip: "192.0.2.14", latency: 18 * time.Millisecond, perSecond: wave(22, 5)},
	{resource: "GET /search", ip: "203.0.113.7", latency: 18 * time.Millisecond, perSecond: times(rise(1, 0.26), wave(390, 6))},
	{resource: "GET /search", ip: "203.0.113.52", latency: 18 * time.Millisecond, perSecond: times(rise(1, 0.36), wave(210, 7))},
	{resource: "GET /search", ip: "198.51.100.23", latency: 18 * time.Millisecond, perSecond: rise(130, 0.6)},
}

func wave(mean, phase float64) func(float64) float64 {
	return func(at float64) float64 {
		return mean * (1 + 0.14*math.Sin(11*at+phase) + 0.07*math.Sin(37*at+2*phase))
	}
}

func rise(height, middle float64) func(float64) float64 {
	return func(at float64) float64 { return height / (1 + math.Exp(50*(middle-at))) }
}

func times(f, g func(float64) float64) func(float64) float64 {
	return func(at float64) float64 { return f(at) * g(at) }
}

// run makes the stream's calls, at random moments, until ctx ends.
func (s stream) run(ctx context.Context, guard *spillway.Guard, length time.Duration) {
	start := time.Now()
	for next := start; ctx.Err() == nil; time.Sleep(time.Until(next)) {
		at := time.Since(start).Seconds() / length.Seconds()
		perSecond := max(s.perSecond(at), 1)
		next = next.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		go s.call(ctx, guard, at)
	}
}

func (s stream) call(ctx context.Context, guard *spillway.Guard, at float64) {
	e, err := guard.Entry(ctx, s.resource, entry.Attr("ip", s.ip))
	if err != nil {
		return
	}
	defer e.Exit()
	time.Sleep(time.Duration(float64(s.latency) * math.Exp(rand.NormFloat64()/2)))
	if s.failing != nil && rand.Float64() < s.failing(at) {
		e.Fail(errors.New("the upstream is down"))
	}
}
