package redis

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/remote"
)

func TestWaitersOfAllProcessesArePaced(t *testing.T) {
	t.Parallel()
	for algorithm := range fivePerEra {
		t.Run(algorithm, func(t *testing.T) {
			s, rule := startServer(t), quota("rate: 1/100ms, wait: 1h, algorithm: "+algorithm)
			guards, start := []*guard{s.guard(rule), s.guard(rule)}, time.Now()
			equal(t, "calls passed", together(6, func(i int) int { return guards[i%2].offer("A", 1) }), 6)
			if took := time.Since(start); took < 400*time.Millisecond { // a fixed window's first period may be all but over
				t.Errorf("six calls took only %v", took)
			}
		})
	}
}

func TestWaiterHoldsItsTurnUntilItLeaves(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		rule := quota(limit + ", wait: 3000d, queue: 1")
		a, b := s.guard(rule), s.guard(rule)
		used := func() int { return int(b.usage().Used + 0.5) }
		a.admits("A", 5, 5)
		equal(t, "Reason", a.blocks(entry.MaxWait(time.Second)).Reason, entry.ReasonRate)
		brief, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := a.Entry(brief, "A"); !errors.Is(err, entry.ErrBlocked) {
			t.Errorf("a call whose turn is after its deadline got %v", err)
		}

		ctx, leave := context.WithCancel(t.Context())
		left := make(chan error, 1)
		go func() {
			_, err := a.Entry(ctx, "A")
			left <- err
		}()
		eventually(t, "the call waits", func() bool { return a.usage().Waiting == 1 })
		a.blocks() // the queue is full
		a.load(rule + ", on_store_error: block")
		eventually(t, "the edited rule has the waiter", func() bool { return a.Rules()[0].Waiting == 1 })
		a.blocks()
		equal(t, "permits used and booked", used(), 6)
		leave()
		equal(t, "error", <-left, context.Canceled)
		equal(t, "permits used", used(), 5)
		equal(t, "Waiting", a.Rules()[0].Waiting, 0)
	})
}

func TestHeavyWaiterThatFindsNoPlaceGivesBack(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, s *server, limit string) {
		g := s.guard(quota(limit + ", wait: 3000d, queue: 1"))
		g.admits("A", 1, 1, entry.Weight(5))
		ctx, leave := context.WithCancel(t.Context())
		var waiter sync.WaitGroup
		waiter.Go(func() { _, _ = g.Entry(ctx, "A", entry.Weight(3)) })
		defer waiter.Wait()
		defer leave()
		eventually(t, "the call waits", func() bool { return g.usage().Waiting == 1 })
		g.admits("A", 0, 5, entry.Weight(4)) // each would span two fixed periods
		equal(t, "permits used and booked", int(g.usage().Used+0.5), 8)
	})
}

// A tardyStore grants every request a turn that is a millisecond away.
type tardyStore struct{ requests int }

func (s *tardyStore) Do(context.Context, remote.Request) (remote.Reply, error) {
	s.requests++
	return remote.Reply{Granted: true, Wait: time.Millisecond}, nil
}

func TestTurnSurvivesABriefWaitForAnotherRule(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store, rule := new(tardyStore), "resource: A, cluster: true, wait: 1s, rate: "
		newGuard(t, store, rule+"5/min", rule+"5/h").admits("A", 1, 1)
		equal(t, "requests", store.requests, 2)
	})
}
