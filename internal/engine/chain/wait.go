package chain

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A call waits in one queue at a time. When its turn comes, its place holds the
// permits and the call walks its plan again, so every rule counts it at the moment
// that it starts. If that sends it to another queue, see yieldPlaces.

var errPostponed = errors.New("postponed")

// A Queue is a step at which calls can wait.
type Queue interface {
	// Join gives a place to a call that the step has postponed, or returns the
	// error that blocks it. The place wakes the call whenever [Place.Check] has
	// something new to say.
	Join(c *Call, g *Grant, waker Waker) (Place, error)
}

// A Waker rouses a waiting call.
type Waker interface {
	// Wake is called under a step's lock, so it may only leave word.
	Wake()
}

// A Place is a call's place in a queue, and then the permits that it waited for.
type Place interface {
	// Check reports whether the wait is over, for better or worse. If not, it
	// returns when to check again at the latest.
	Check(now time.Duration) (over bool, next time.Duration)
	// Follow reports whether step is a later version of the place's step that
	// still holds c back, and if so takes on its terms.
	Follow(c *Call, step Step) bool
	// Leave gives up the place, or the permits that it holds.
	Leave(now time.Duration)
	// Lasting reports whether the permits are used up until they are returned,
	// rather than coming free with time.
	Lasting() bool
}

// waiting is the part of a Call that concerns queues.
type waiting struct {
	arrival time.Duration
	again   bool    // this is not the call's first walk
	places  []Place // one for each queue that it has joined
	awaited Place   // the one that it is waiting at, if any
	next    postponement
}

// A postponement is the queue that a walk has chosen for its call.
type postponement struct {
	queue     Queue
	link      *Link
	grant     Grant
	turn      time.Duration
	position  int // the number of steps that had admitted the call before
	returning bool
}

// SeenBefore reports whether steps have seen this call before.
func (c *Call) SeenBefore() bool { return c.waiting.again }

// Places returns the call's places, in any queue.
func (c *Call) Places() []Place { return c.waiting.places }

// Patience returns how long the call may wait in all, for a rule that allows wait.
func (c *Call) Patience(wait time.Duration) time.Duration {
	if c.ctx == nil {
		return 0
	}
	return min(wait, c.traits.maxWait)
}

// LastTurn returns the latest turn that the call would wait for, under a rule
// that allows wait. It may be in the past. The context's deadline counts only if
// the turn is known, since a call that outlasts it gets the context's error.
func (c *Call) LastTurn(wait time.Duration, known bool) time.Duration {
	patience := c.Patience(wait)
	if patience <= 0 || c.chain.env.Lifetime.Err() != nil {
		return 0
	}
	last := c.waiting.arrival + patience
	if deadline, ok := c.ctx.Deadline(); ok && known {
		last = c.start + min(last-c.start, max(time.Until(deadline), 0)-1)
	}
	return last
}

// Postpone returns the result for a step's Enter if the call is to wait in q for
// a turn, which may be [Unknown]. A call is returning if it has had a turn there.
//
// Of several queues the call joins the one with the latest known turn, or else the
// first.
func (c *Call) Postpone(q Queue, g *Grant, turn time.Duration, returning bool) error {
	next := &c.waiting.next
	if next.queue == nil || turn != Unknown && (next.turn == Unknown || turn > next.turn) {
		*next = postponement{queue: q, grant: *g, turn: turn, position: len(c.steps), returning: returning}
	}
	return errPostponed
}

// yieldPlaces gives up the lasting permits that a postponed call must not sit on.
// It keeps those of earlier steps while it waits for more of their kind, an order
// that cannot deadlock. While it waits for a rate it keeps them only at the front
// of the queue, or one slow key could fill a pool with calls that do nothing.
//
// Permits of rates are kept here, and are counted again when the call starts. Only a
// rate's own queue can tell when passing them on would not wake its waiters in vain.
func (c *Call) yieldPlaces() {
	next := &c.waiting.next
	for i := range c.steps {
		keep := next.returning
		if next.turn == Unknown {
			keep = i < next.position
		}
		if place := c.grants[i].Place; place != nil && place.Lasting() && !keep {
			place.Leave(c.start)
		}
	}
}

// wait keeps a postponed call until a walk decides it, or it is interrupted.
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
		changed := env.nextChange()
		next, err := c.advance(alarm)
		if err != errPostponed { //nolint:errorlint // It is never wrapped.
			return err
		}
		if c.waiting.awaited != nil {
			alarm.sleep(c.ctx, next-c.start, changed)
		}
	}
}

func (c *Call) beginWait() {
	c.waiting.again = true
	c.chain.stats.Wait(+1)
}

// advance takes a postponed call into the queue that it was sent to, and if its wait there
// is over, on another walk. If it is then still at a place, it has nothing to do until
// it is woken, or the time next.
func (c *Call) advance(waker Waker) (next time.Duration, err error) {
	w, env := &c.waiting, c.chain.env
	if w.awaited == nil {
		place, err := w.next.queue.Join(c, &w.next.grant, waker)
		if err != nil {
			return 0, err
		}
		if w.awaited = place; !slices.Contains(w.places, place) {
			w.places = append(w.places, place)
		}
	}
	plan := c.chain.currentPlan(c.resource)
	c.Restart()
	if c.ctx.Err() != nil {
		return 0, c.Interrupt()
	}
	if env.Lifetime.Err() != nil {
		c.interrupted = true
		return 0, context.Cause(env.Lifetime)
	}
	if plan != c.plan {
		c.follow(plan, w.awaited)
	}
	if over, next := w.awaited.Check(c.start); !over {
		return next, errPostponed
	}
	w.awaited, c.StoreLost = nil, false
	return 0, c.walk()
}

// follow moves the call to a new plan, and leaves the places that have no step in it.
// The steps may have another order too, which [Call.yieldPlaces] relies on.
func (c *Call) follow(plan *Plan, awaited Place) {
	c.plan = plan
	positions := make([]int, len(c.waiting.places))
	for i, place := range c.waiting.places {
		positions[i] = slices.IndexFunc(plan.links, func(l Link) bool {
			return !l.DryRun && (l.Applies == nil || l.Applies(c)) && place.Follow(c, l.Step)
		})
	}
	front := positions[slices.Index(c.waiting.places, awaited)]
	for i, place := range c.waiting.places {
		if positions[i] < 0 || front >= 0 && positions[i] > front && place.Lasting() && awaited.Lasting() {
			place.Leave(c.start)
		}
	}
}

// endWait ends the call's waiting. The permits of a place pass to the grant
// that names it, if there is one.
func (c *Call) endWait() {
	w, grants := &c.waiting, c.grants[:len(c.steps)]
	for _, place := range w.places {
		if i := slices.IndexFunc(grants, func(g Grant) bool { return g.Place == place }); i >= 0 {
			grants[i].Place = nil
		} else {
			place.Leave(c.start)
		}
	}
	clear(w.places)
	w.places, w.awaited, w.next = w.places[:0], nil, postponement{}
	c.chain.stats.Wait(-1)
}
