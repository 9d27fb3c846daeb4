package demo

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

// The payment provider is down for part of each cycle.
const (
	paymentTime = 30 * time.Millisecond
	searchTime  = 8 * time.Millisecond
	outageCycle = 10 * time.Second
	outageStart = 2 * time.Second
	outageEnd   = 3500 * time.Millisecond
)

var errProviderDown = errors.New("the payment provider is down")

// A shop is the protected service: a search, and a checkout that calls a payment provider.
type shop struct {
	guard  *spillway.Guard
	opened time.Time
	orders sync.WaitGroup

	passed, blocked  atomic.Int64 // checkouts
	failed, fellBack atomic.Int64 // payments
}

// checkout takes an order, if the rules allow, and sees to it in the background.
func (s *shop) checkout(ctx context.Context) {
	e, err := s.guard.Entry(ctx, "checkout")
	if err != nil {
		s.blocked.Add(1)
		return
	}
	s.passed.Add(1)
	s.orders.Go(func() {
		defer e.Exit()
		if _, err := spillway.Do(ctx, s.guard, "payments", s.charge, s.chargeLater); err != nil {
			s.failed.Add(1)
			e.Fail(err)
		}
	})
}

// search looks something up for one of twenty customers, or for a crawler that never rests.
func (s *shop) search(ctx context.Context) {
	user := "crawler"
	if n := rand.IntN(30); n < 20 {
		user = "customer-" + strconv.Itoa(n+1)
	}
	if e, err := s.guard.Entry(ctx, "search", entry.Attr("user", user)); err == nil {
		s.orders.Go(func() {
			defer e.Exit()
			time.Sleep(searchTime + rand.N(searchTime))
		})
	}
}

func (s *shop) charge(context.Context) (receipt string, err error) {
	time.Sleep(paymentTime)
	if s.providerDown() {
		return "", errProviderDown
	}
	return "paid", nil
}

func (s *shop) chargeLater(context.Context, *entry.BlockError) (receipt string, err error) {
	s.fellBack.Add(1)
	return "to be charged later", nil
}

func (s *shop) providerDown() bool {
	t := time.Since(s.opened) % outageCycle
	return outageStart <= t && t < outageEnd
}
