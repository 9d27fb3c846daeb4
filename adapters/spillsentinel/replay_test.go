package spillsentinel_test

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/isolation"
	"github.com/alibaba/sentinel-golang/core/system"

	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const ms = time.Millisecond

// An arrival is one call of some traffic.
type arrival struct {
	at, latency time.Duration
	resource    string
	weight      uint32
	result      error
	opts        []api.EntryOption
}

// A verdict is what one side made of an arrival.
type verdict struct {
	passed bool
	start  time.Duration // if it passed
}

// A traffic is a recipe for arrivals.
type traffic struct {
	perSecond float64
	length    time.Duration // 20 s unless set
	// grid, if set, moves each arrival back to a multiple of it since the Unix epoch.
	grid time.Duration
	// vary, if set, changes what is otherwise a quick and successful call to A.
	vary func(*arrival, *rand.Rand)
}

// arrivals returns calls at random whole milliseconds, counted from the start of a bubble.
func (tr traffic) arrivals(seed uint64) (list []arrival) {
	if tr.length == 0 {
		tr.length = 20 * time.Second
	}
	random, grid, ends := rand.New(rand.NewPCG(seed, 0)), max(tr.grid, ms), make(map[time.Duration]bool)
	for at := time.Duration(0); at < tr.length; at += time.Duration(random.ExpFloat64() / tr.perSecond * float64(time.Second)) {
		a := arrival{at: at.Truncate(grid), resource: "A", weight: 1}
		if tr.vary != nil {
			tr.vary(&a, random)
		}
		for a.latency > 0 && ends[a.at+a.latency] { // two calls that end together would race
			a.latency += ms
		}
		ends[a.at+a.latency] = true
		list = append(list, a)
	}
	return list
}

// replay gives rules to Sentinel and their conversion to a Guard, and takes each arrival
// through both. Neither knows of the other.
//
// Both read the bubble's clock. Sentinel's MockClock would not do: a call that sleeps on
// it moves the time for all the others, so that no queue could form.
func replay(t *testing.T, r spillsentinel.Rules, arrivals []arrival) (bySentinel, byGuard []verdict) {
	t.Helper()
	set, _, err := r.Convert()
	check.Must(t, err)
	guard := rig.NewGuard(t, "")
	check.Must(t, guard.Load(set))
	install(t, guard)
	loadAll(t, r)

	onlySentinel, onlyGuard := api.BuildDefaultSlotChain(), base.NewSlotChain()
	onlyGuard.AddRuleCheckSlot(spillsentinel.Slot())
	bySentinel, byGuard = make([]verdict, len(arrivals)), make([]verdict, len(arrivals))

	var calls sync.WaitGroup
	origin := time.Now()
	run := func(a arrival, chain *base.SlotChain, v *verdict) {
		e, block := api.Entry(a.resource, append([]api.EntryOption{api.WithSlotChain(chain), api.WithBatchCount(a.weight)}, a.opts...)...)
		if block == nil {
			*v = verdict{true, time.Since(origin)}
			time.Sleep(a.latency)
			e.Exit(base.WithError(a.result))
		}
	}
	for i, a := range arrivals {
		time.Sleep(a.at - time.Since(origin))
		synctest.Wait() // calls that end now end first
		calls.Go(func() { run(a, onlySentinel, &bySentinel[i]) })
		calls.Go(func() { run(a, onlyGuard, &byGuard[i]) })
		synctest.Wait()
	}
	calls.Wait()
	return bySentinel, byGuard
}

func loadAll(t *testing.T, r spillsentinel.Rules) {
	t.Helper()
	load(t, flow.LoadRules, r.Flow...)
	load(t, isolation.LoadRules, r.Isolation...)
	load(t, circuitbreaker.LoadRules, r.CircuitBreaker...)
	load(t, hotspot.LoadRules, r.Hotspot...)
	load(t, system.LoadRules, r.System...)
}
