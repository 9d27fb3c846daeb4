package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

const (
	modelCrowd, modelRounds = 24, 150
	modelPool               = 3 // the highest concurrency limit of any version
	// modelStuck is how long a call may wait. Only one that is never woken gets there.
	modelStuck = 30 * time.Second
)

// TestModelStress has real goroutines compete for queues while the rules are reloaded.
func TestModelStress(t *testing.T) {
	for name, pools := range map[string][]rules.Flow{
		"single":       {{}},
		"keyed":        {{Per: []string{"user"}}},
		"full table":   {{Per: []string{"user"}, MaxKeys: 1}},
		"three queues": {{}, {Per: []string{"user"}}, {Shared: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &modelStress{Rig: rig.New(t, ""), pools: pools, inFlight: make(map[string]int)}
			s.reload()
			stop := rig.Meanwhile(1, s.reload)
			passed := rig.Together(modelCrowd, func(int) (passed int) {
				for i := 0; i < modelRounds && !t.Failed(); i++ {
					passed += s.call()
				}
				return passed
			})
			stop()
			s.checkRest(passed)
		})
	}
}

type modelStress struct {
	*rig.Rig
	pools  []rules.Flow
	doomed atomic.Pointer[context.CancelFunc] // of the latest call that may be cancelled
	weight atomic.Int64                       // of the admitted calls, as settled

	mu       sync.Mutex
	inFlight map[string]int // permits, by pool and key
}

// reload changes the limits, and with them the order in which calls meet the queues.
func (s *modelStress) reload() {
	d := modelDice{rand.New(rand.NewPCG(rand.Uint64(), 0))}
	set := rules.Set{Flow: []rules.Flow{{Name: "meter", Resource: "*", Shared: true, Limit: rules.Rate(1e9+float64(d.IntN(2)), time.Hour)}}}
	for _, f := range s.pools {
		parts := modelPick(d, [][]string{{"A", "B"}}, [][]string{{"*"}}, [][]string{{"A"}, {"B*"}})
		if f.Shared {
			parts = modelPick(d, [][]string{{"A", "B"}}, [][]string{{"*"}})
		}
		for _, f.Resources = range parts {
			f.Limit, f.Wait = rules.Concurrency(modelPool-d.IntN(2)), modelStuck
			set.Flow = append(set.Flow, f)
		}
	}
	if err := s.Load(set); err != nil {
		s.T.Error(err)
	}
}

// call makes one call, and returns 1 if it was admitted.
func (s *modelStress) call() int {
	resource, user, weight := string(rune('A'+rand.IntN(2))), fmt.Sprint(rand.IntN(3)), 1+rand.IntN(2)
	ctx, cancel := context.WithTimeout(s.T.Context(), modelStuck)
	defer cancel()
	if rand.IntN(3) == 0 {
		s.doomed.Store(&cancel)
	}
	e, err := s.Entry(ctx, resource, entry.Attr("user", user), entry.Weight(weight), entry.Priority(entry.Level(rand.IntN(3)-1)))
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			s.T.Errorf("a call was neither admitted nor cancelled: %v", err)
		}
		return 0
	}

	s.count(resource, user, weight)
	runtime.Gosched()
	s.count(resource, user, -weight)
	e.Settle(weight + 1)
	s.weight.Add(int64(weight + 1))

	// The exit grants permits to a waiter, perhaps just as that is cancelled.
	var wg sync.WaitGroup
	for _, f := range []func(){e.Exit, e.Exit, func() { e.Settle(weight + 1) }, func() { e.Quota() }} {
		wg.Go(f)
	}
	if doomed := s.doomed.Swap(nil); doomed != nil {
		wg.Go(*doomed)
	}
	wg.Wait()
	return 1
}

func (s *modelStress) count(resource, user string, permits int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, f := range s.pools {
		key := fmt.Sprint("pool ", i)
		if !f.Shared {
			key += " of " + resource
		}
		if len(f.Per) > 0 {
			key += " for " + user
		}
		if s.inFlight[key] += permits; s.inFlight[key] > modelPool {
			s.T.Errorf("%s has %d permits in flight", key, s.inFlight[key])
		}
	}
}

// checkRest checks that the admitted calls alone were counted, and that they left nothing behind.
func (s *modelStress) checkRest(passed int) {
	a, b := s.Stats("A"), s.Stats("B")
	check.Equal(s.T, "passed", a.Passed+b.Passed, int64(passed))
	check.Equal(s.T, "blocked, in flight and waiting", [...]int64{a.Blocked + b.Blocked, a.InFlight + b.InFlight, a.Waiting + b.Waiting}, [3]int64{})
	for _, rule := range s.Rules() {
		check.Equal(s.T, "waiting for "+rule.Name, rule.Waiting, 0)
		if rule.Name == "meter" {
			check.Equal(s.T, "permits metered", rule.Used, float64(s.weight.Load()))
			continue
		}
		for _, resource := range []string{"A", "B"} {
			for user := range 3 {
				if u, err := s.Usage(rule.Name, resource, entry.Attr("user", fmt.Sprint(user))); err == nil {
					check.Equal(s.T, "permits left in "+rule.Name, u.Remaining, u.Limit)
					check.Equal(s.T, "permits used in "+rule.Name, u.Used, 0)
				}
			}
		}
	}
}
