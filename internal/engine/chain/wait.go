package chain

// This file is how a call waits. The package's comment has the outline.

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A Queue is a step at which calls can wait.
type Queue interface {
	// Join gives a place to a call that the step has postponed, or returns the error that blocks
	// the call. The place uses the waker whenever [Place.Check] has something new to say.
	Join(c *Call, g *Grant, waker Waker) (Place, error)
}

// A Place is a call's place in a queue. After the call's turn, it holds the permits that the call
// waited for. Only that call uses it.
type Place interface {
	// Check reports whether the wait is over, either because the turn has come or because it will
	// not come. If the wait is not over, next is the latest time at which to check again.
	Check(now time.Duration) (over bool, next time.Duration)
	// Follow moves the place to step, if that is a later version of the place's own step and still
	// limits the call. It reports whether it has done so.
	Follow(c *Call, step Step) bool
	// Leave takes the call out of the queue, or gives back the permits that the place holds.
	// The call may join again with the same place.
	Leave(now time.Duration)
	// IsRate reports whether the place is at a rate, whose permits come free as time passes.
	// Otherwise it is at a concurrency limit, whose permits come free only when they are returned.
	IsRate() bool
}

// A Waker wakes a waiting call.
type Waker interface {
	// Wake is called under a step's lock, so it must neither block nor call a step.
	Wake()
}

// errPostponed is the result of a step, or of a walk, that makes the call wait.
var errPostponed = errors.New("postponed")

func isPostponed(err error) bool { return err == errPostponed } //nolint:errorlint // It is never wrapped.

// waiting is the part of a Call that concerns queues.
type waiting struct {
	arrival time.Duration // when the first walk began
	places  []Place       // one for each queue that the call has joined
	current Place         // the place that is in a queue now, or nil
	next    postponement  // where the latest walk has sent the call
}

// A postponement is the queue that a walk has chosen for its call. See [Call.Postpone].
type postponement struct {
	queue     Queue // nil if no step has postponed the call
	link      *Link
	grant     Grant
	turn      time.Duration
	position  int // how many steps had admitted the call before this step postponed it
	returning bool
}

// Places returns the call's places. It is empty unless the call has waited, and has yet to start.
func (c *Call) Places() []Place { return c.waiting.places }

// Patience returns how long the call may wait in all, under a rule that allows wait.
func (c *Call) Patience(wait time.Duration) time.Duration {
	if c.ctx == nil {
		return 0
	}
	return min(wait, c.traits.maxWait)
}

// Deadline returns the latest turn that the call would wait for, under a rule that allows wait.
// It is in the past if the call may not wait any more.
//
// If the rule knows turns in advance, as a rate does, the context's deadline counts too: a call
// whose turn would come too late is blocked at once. Under any other rule the call waits, and gets
// the context's error if the context ends first.
func (c *Call) Deadline(wait time.Duration, turnIsKnown bool) time.Duration {
	patience := c.Patience(wait)
	if patience <= 0 || c.chain.env.Lifetime.Err() != nil {
		return 0
	}
	deadline := c.waiting.arrival + patience
	if contextEnds, ok := c.ctx.Deadline(); ok && turnIsKnown {
		left := max(time.Until(contextEnds), 0) - 1 // a turn at the very end is too late
		return c.start + min(deadline-c.start, left)
	}
	return deadline
}

// Postpone returns the result for a step's Enter if the call is to wait in q for a turn, which may
// be [Unknown]. The call is returning if it has had a turn in q already, and could not use it.
//
// If several steps postpone a call on one walk, it joins the queue with the latest known turn,
// since it cannot start sooner anyway. If no turn is known, it joins the first queue.
func (c *Call) Postpone(q Queue, g *Grant, turn time.Duration, returning bool) error {
	chosen := &c.waiting.next
	isLater := turn != Unknown && (chosen.turn == Unknown || turn > chosen.turn)
	if chosen.queue == nil || isLater {
		*chosen = postponement{queue: q, grant: *g, turn: turn, position: len(c.steps), returning: returning}
	}
	return errPostponed
}

// releasePlaces is for a call that has waited for permits of concurrency limits, and is now
// postponed again. It gives back the permits that the call must not keep while it waits:
//
//   - To wait at another concurrency limit, the call keeps the permits of earlier steps only.
//     All calls then take permits in the order of the plan, so no two can wait for each other.
//   - To wait at a rate, the call keeps nothing. Otherwise the calls of one slow tenant could fill
//     a shared concurrency limit while they do no work. The exception is a call that returns to
//     the rate: it goes to the front of that queue, so its wait is short.
//
// The permits of rates are left alone here. A rate's own Join decides about those, since only it
// can tell whether giving them back would wake other calls in vain.
func (c *Call) releasePlaces() {
	next := &c.waiting.next
	for i := range c.steps {
		place := c.grants[i].Place
		if place == nil || place.IsRate() {
			continue
		}
		keep := next.returning
		if next.turn == Unknown {
			keep = i < next.position
		}
		if !keep {
			place.Leave(c.start)
		}
	}
}

// wait keeps a postponed call until a walk admits or blocks it, or until it is interrupted.
func (c *Call) wait() error {
	env := c.chain.env
	alarm := env.takeAlarm()
	defer env.alarms.Put(alarm)
	if watcher, ok := c.source().(Watcher); ok {
		own := c.ctx
		watched, stop := watcher.Watch(own)
		c.ctx = watched
		defer func() {
			stop()
			c.ctx = own
		}()
	}
	c.beginWait()
	defer c.endWait()

	for {
		wakeAll := env.nextWakeAll() // before advance reads the plan, so that no reload is missed
		next, err := c.advance(alarm)
		if !isPostponed(err) {
			return err
		}
		if c.isQueued() {
			alarm.sleep(c.ctx, next-c.start, wakeAll)
		}
	}
}

func (c *Call) beginWait() {
	c.seenBefore = true
	c.chain.stats.Wait(+1)
}

// advance takes a postponed call one stage further. It joins the queue that the call was sent to,
// unless the call is there already. If the wait in that queue is over, it walks the plan again.
//
// Any result but errPostponed is final. After errPostponed, a call that is queued has nothing to do
// until it is woken, or until the time next. A call that is not queued has been sent to a queue
// again, and must advance at once.
func (c *Call) advance(waker Waker) (next time.Duration, err error) {
	if !c.isQueued() {
		if err := c.join(waker); err != nil {
			return 0, err
		}
	}
	plan := c.chain.currentPlan(c.resource)
	c.Restart()
	if c.ctx.Err() != nil {
		return 0, c.Interrupt()
	}
	if lifetime := c.chain.env.Lifetime; lifetime.Err() != nil {
		c.interrupted = true
		return 0, context.Cause(lifetime)
	}
	if plan != c.plan {
		c.follow(plan)
	}
	over, next := c.waiting.current.Check(c.start)
	if !over {
		return next, errPostponed
	}
	c.waiting.current = nil
	c.storeLost = false // the store may be back by now
	return 0, c.walk()
}

func (c *Call) isQueued() bool { return c.waiting.current != nil }

// join takes the call into the queue that its latest walk chose.
func (c *Call) join(waker Waker) error {
	w := &c.waiting
	place, err := w.next.queue.Join(c, &w.next.grant, waker)
	if err != nil {
		return err
	}
	w.current = place
	if !slices.Contains(w.places, place) {
		w.places = append(w.places, place)
	}
	return nil
}

// follow moves a queued call to the plan that a reload has made. Each place moves to the new
// version of its step, and the call leaves the places whose steps are gone.
func (c *Call) follow(plan *Plan) {
	c.plan = plan
	w := &c.waiting
	positions := make([]int, len(w.places)) // of each place's step in the new plan, or -1
	for i, place := range w.places {
		positions[i] = slices.IndexFunc(plan.links, func(link Link) bool {
			return !link.DryRun && link.appliesTo(c) && place.Follow(c, link.Step)
		})
	}

	// The steps may have a new order. As in [Call.releasePlaces], a call that waits at a
	// concurrency limit must not hold the permits of a later concurrency limit.
	queuedAt := positions[slices.Index(w.places, w.current)]
	waitsForConcurrency := queuedAt >= 0 && !w.current.IsRate()
	for i, place := range w.places {
		isGone := positions[i] < 0
		isOutOfOrder := waitsForConcurrency && !place.IsRate() && positions[i] > queuedAt
		if isGone || isOutOfOrder {
			place.Leave(c.start)
		}
	}
}

// endWait ends the call's waiting. If the call was admitted with the permits of a place, those
// permits now belong to the grant. The call leaves all its other places.
func (c *Call) endWait() {
	w := &c.waiting
	grants := c.grants[:len(c.steps)]
	for _, place := range w.places {
		if i := slices.IndexFunc(grants, func(g Grant) bool { return g.Place == place }); i >= 0 {
			grants[i].Place = nil
		} else {
			place.Leave(c.start)
		}
	}
	clear(w.places)
	*w = waiting{arrival: w.arrival, places: w.places[:0]}
	c.chain.stats.Wait(-1)
}

// waited returns the time from the call's first walk to its latest.
func (c *Call) waited() time.Duration { return c.start - c.waiting.arrival }

// An alarm is the [Waker] of a call that sleeps. Alarms are pooled. A signal that is left over from
// an earlier call does no harm: it only makes the next call check its place once more.
type alarm struct {
	signal chan struct{} // has room for one signal
	timer  *time.Timer   // is never stopped, since it costs nothing while no call sleeps on it
}

func (e *Env) takeAlarm() *alarm {
	if a, ok := e.alarms.Get().(*alarm); ok {
		return a
	}
	return &alarm{signal: make(chan struct{}, 1), timer: time.NewTimer(0)}
}

// Wake implements [Waker].
func (a *alarm) Wake() {
	select {
	case a.signal <- struct{}{}:
	default:
	}
}

// sleep returns after the longest time, or as soon as the call has a reason to look at its place.
func (a *alarm) sleep(ctx context.Context, longest time.Duration, wakeAll <-chan struct{}) {
	a.timer.Reset(longest)
	select {
	case <-a.signal:
	case <-a.timer.C:
	case <-wakeAll:
	case <-ctx.Done():
	}
}
