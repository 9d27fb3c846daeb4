package admin_test

import (
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules"
)

// overview is what the page's first view asks for each second. No view asks for more.
var overview = []string{"status", "traffic", "rules?blocking&limit=5", "events?limit=5", "resources?limit=25"}

// busyGuard has n resources that have had a call, each with a rule.
func busyGuard(b *testing.B, n int) (guard *spillway.Guard, names []string) {
	b.Helper()
	var set rules.Set
	for i := range n {
		names = append(names, fmt.Sprintf("GET /resource/%d", i))
		set.Flow = append(set.Flow, rules.Flow{Resource: names[i], Limit: rules.Concurrency(1000)})
	}
	guard = spillway.New()
	check.Must(b, guard.Load(set))
	for _, name := range names {
		e, err := guard.Entry(b.Context(), name)
		check.Must(b, err)
		e.Exit()
	}
	return guard, names
}

func look(b *testing.B, h http.Handler, endpoints ...string) {
	b.Helper()
	for _, endpoint := range endpoints {
		if w := serve(h, http.MethodGet, "/api/"+endpoint, ""); w.Code != http.StatusOK {
			b.Fatal(w.Body)
		}
	}
}

func BenchmarkViews(b *testing.B) {
	for _, n := range []int{10, 10_000} {
		guard, _ := busyGuard(b, n)
		b.Run(fmt.Sprint("first overview/", n), func(b *testing.B) {
			for b.Loop() {
				look(b, admin.Handler(guard), overview...)
			}
		})
		for name, endpoints := range map[string][]string{
			"overview": overview, "search resources": {"resources?q=resource/99&sort=-p99"}, "search rules": {"rules?q=resource/99"},
		} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				h := admin.Handler(guard)
				look(b, h, endpoints...)
				for b.Loop() {
					look(b, h, endpoints...)
				}
			})
		}
	}
}

// BenchmarkWatching keeps every processor busy with calls while the overview is open, and
// reports by how much they slow down. An iteration is a second: run it with -benchtime 60x.
//
// A machine's speed drifts by more than the effect. So each second starts with a refresh,
// and its first half is compared with its second, in which nobody looks.
func BenchmarkWatching(b *testing.B) {
	for _, c := range []struct{ resources, viewers int }{{10, 0}, {10, 1}, {10_000, 0}, {10_000, 1}, {10_000, 5}} {
		b.Run(fmt.Sprintf("resources=%d/viewers=%d", c.resources, c.viewers), func(b *testing.B) {
			guard, names := busyGuard(b, c.resources)
			h, calls := admin.Handler(guard), keepCalling(b, guard, names)

			var watched, alone phase
			for b.Loop() {
				watched.measure(calls, func() {
					for range c.viewers {
						look(b, h, overview...)
					}
				})
				alone.measure(calls, func() {})
			}
			whole := phase{watched.calls + alone.calls, watched.length + alone.length}
			b.ReportMetric(100*(1-whole.rate()/alone.rate()), "%slower")
			b.ReportMetric(whole.rate(), "calls/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

type phase struct {
	calls  int64
	length time.Duration
}

// measure counts the calls of half a second that starts with work.
func (p *phase) measure(calls *atomic.Int64, work func()) {
	start, before := time.Now(), calls.Load()
	work()
	time.Sleep(time.Second/2 - time.Since(start))
	p.calls += calls.Load() - before
	p.length += time.Since(start)
}

func (p *phase) rate() float64 { return float64(p.calls) / p.length.Seconds() }

// keepCalling counts the calls that it makes, on every processor, until the benchmark ends.
func keepCalling(b *testing.B, guard *spillway.Guard, names []string) *atomic.Int64 {
	b.Helper()
	const batch = 1000
	var calls atomic.Int64
	var callers sync.WaitGroup
	b.Cleanup(callers.Wait)
	for caller := range runtime.GOMAXPROCS(0) {
		callers.Go(func() {
			for ctx, next := b.Context(), caller*len(names)/2; ctx.Err() == nil; calls.Add(batch) {
				for range batch {
					next++
					e, _ := guard.Entry(ctx, names[next%len(names)])
					e.Exit()
				}
			}
		})
	}
	return &calls
}
