// Package servicesim simulates a service and its clients, to try limits on. A run is
// one goroutine that goes from event to event, and depends only on its seed.
package servicesim

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"
)

// A Shape draws the work of a call, as a multiple of the mean.
type Shape func(*rand.Rand) float64

// Constant work is always the mean.
func Constant(*rand.Rand) float64 { return 1 }

// Uniform work is from half the mean to one and a half times it.
func Uniform(r *rand.Rand) float64 { return 0.5 + r.Float64() }

// Exponential work has no memory.
func Exponential(r *rand.Rand) float64 { return r.ExpFloat64() }

// Humps returns work of which some share takes a number of times as long as the rest.
func Humps(share, times float64) Shape {
	short := 1 / (1 - share + share*times)
	return func(r *rand.Rand) float64 {
		work := short * (0.8 + 0.4*r.Float64())
		if r.Float64() < share {
			work *= times
		}
		return work
	}
}

// LogNormal returns work with a heavy tail.
func LogNormal(sigma float64) Shape {
	return func(r *rand.Rand) float64 { return math.Exp(sigma*r.NormFloat64() - sigma*sigma/2) }
}

// A Service works on some calls at once, and queues the rest in order.
type Service struct {
	Shape Shape
	// Timeout, if set, fails a call that has taken so long. The work is done all the same.
	Timeout time.Duration
	// Backlog, if set, is the longest queue. Calls that find it full fail at once.
	Backlog int
	// Shares makes it work on all calls at once, each more slowly, as processors do.
	Shares bool
	// Crowding, if set, makes it start every call at once. The work is multiplied by the calls in
	// flight for each worker, to this power: above 1, the more it is asked, the less it gets done.
	Crowding float64
	// Cached is the share of calls that need no worker, and take a fiftieth of the work. They come
	// on top of a phase's rate, and count in neither goodput nor p99.
	Cached float64
	// Even spaces the arrivals evenly, instead of at random.
	Even bool
	// Batch, if set, is the number of calls that arrive together.
	Batch int
}

// A Phase is a time in which nothing changes.
type Phase struct {
	Length  time.Duration
	Workers int
	Work    time.Duration // the mean
	// Rate is the calls a second that arrive, whatever becomes of them.
	Rate float64
	// Clients each make one call after the other, and pause for Work when blocked.
	Clients int
}

// Offer returns a phase in which a service is offered a multiple of its capacity.
func Offer(seconds float64, workers int, work time.Duration, load float64) Phase {
	p := Phase{Length: time.Duration(seconds * float64(time.Second)), Workers: workers, Work: work}
	p.Rate = load * p.Capacity()
	return p
}

// Capacity returns the calls a second that the service can do.
func (p Phase) Capacity() float64 { return float64(p.Workers) / p.Work.Seconds() }

// A Limiter stands before the service.
type Limiter interface {
	// Enter returns the function that ends the call, or nil to block it.
	Enter() (exit func(failed bool))
	// Sleep lets time pass.
	Sleep(time.Duration)
}

type call struct {
	start    time.Duration
	exit     func(failed bool) // nil once it has been called
	ofClient bool
	cached   bool
}

type run struct {
	Service
	Phase
	limiter         Limiter
	arrivals, works *rand.Rand
	now             time.Duration
	events          events
	queue           []*call
	sharing         events        // by the value of progress at which they are done
	progress        time.Duration // the work that each call of a service that shares has had
	working         int
	clients         int
	inFlight        int
	result          *Result
}

// Run takes the service through the phases, and returns what happened in each. At the end
// it lets the calls in flight exit.
func (s Service) Run(limiter Limiter, seed uint64, phases ...Phase) []Result {
	r := run{Service: s, limiter: limiter, arrivals: rand.New(rand.NewPCG(seed, 1)), works: rand.New(rand.NewPCG(seed, 2))}
	results := make([]Result, len(phases))
	for i, p := range phases {
		results[i].Phase = p
		r.Phase, r.result = p, &results[i]
		r.runPhase()
	}
	for _, e := range append(r.events, r.sharing...) {
		r.queue = append(r.queue, e.call)
	}
	for _, c := range r.queue {
		if c != nil && c.exit != nil {
			c.exit(false)
			c.exit = nil
		}
	}
	return results
}

func (r *run) runPhase() {
	end, arrival := r.now+r.Length, r.nextArrival()
	for ; r.clients < r.Clients; r.clients++ {
		r.schedule(0, clientCalls, nil)
	}
	for r.dispatch(); ; r.dispatch() {
		switch done := r.nextShareDone(); {
		case done <= min(arrival, end) && (len(r.events) == 0 || done < r.events[0].at):
			r.sleepUntil(done)
			r.end(heap.Pop(&r.sharing).(event).call, false)
		case len(r.events) > 0 && r.events[0].at <= min(arrival, end):
			e := heap.Pop(&r.events).(event)
			r.sleepUntil(e.at)
			r.handle(e)
		case arrival < end:
			r.sleepUntil(arrival)
			for range max(r.Batch, 1) {
				r.arrive(false)
			}
			arrival = r.nextArrival()
		default:
			r.sleepUntil(end)
			return
		}
	}
}

func (r *run) nextArrival() time.Duration {
	if r.Rate == 0 {
		return math.MaxInt64
	}
	gap := float64(max(r.Batch, 1)) * (1 - r.Cached) / r.Rate * float64(time.Second)
	if !r.Even {
		gap *= r.arrivals.ExpFloat64()
	}
	return r.now + time.Duration(gap)
}

// pace returns the share of a worker that each call of a service that shares has.
func (r *run) pace() float64 { return min(float64(r.Workers)/float64(len(r.sharing)), 1) }

func (r *run) nextShareDone() time.Duration {
	if len(r.sharing) == 0 {
		return math.MaxInt64
	}
	return r.now + time.Duration(float64(max(r.sharing[0].at-r.progress, 0))/r.pace())
}

func (r *run) sleepUntil(t time.Duration) {
	r.progress += time.Duration(float64(t-r.now) * r.pace())
	r.result.inFlight += float64(r.inFlight) * (t - r.now).Seconds()
	r.limiter.Sleep(t - r.now)
	r.now = t
}

func (r *run) handle(e event) {
	switch e.kind {
	case workDone:
		r.working--
		r.end(e.call, false)
	case cacheAnswers:
		r.end(e.call, false)
	case callFails:
		r.end(e.call, true)
	case clientCalls:
		if r.clients > r.Clients {
			r.clients--
		} else {
			r.arrive(true)
		}
	}
}

func (r *run) arrive(ofClient bool) {
	r.result.Offered++
	exit := r.limiter.Enter()
	if exit == nil {
		r.result.Blocked++
		if ofClient {
			r.schedule(time.Duration(Uniform(r.arrivals)*float64(r.Work)), clientCalls, nil)
		}
		return
	}
	r.inFlight++
	c := &call{r.now, exit, ofClient, r.Cached > 0 && r.works.Float64() < r.Cached}
	if c.cached {
		r.schedule(time.Duration(Uniform(r.works)*float64(r.Work)/50), cacheAnswers, c)
		return
	}
	if r.Backlog > 0 && len(r.queue) >= r.Backlog {
		r.schedule(r.Work/100, callFails, c)
		return
	}
	r.queue = append(r.queue, c)
	if r.Timeout > 0 {
		r.schedule(r.Timeout, callFails, c)
	}
	r.dispatch()
}

func (r *run) dispatch() {
	for ; (r.working < r.Workers || r.Crowding > 0) && len(r.queue) > 0; r.queue = r.queue[1:] {
		crowding := math.Pow(max(float64(r.working+1)/float64(r.Workers), 1), r.Crowding)
		work := time.Duration(r.Shape(r.works) * crowding * float64(r.Work))
		if r.Shares {
			heap.Push(&r.sharing, event{r.progress + work, workDone, r.queue[0]})
		} else {
			r.working++
			r.schedule(work, workDone, r.queue[0])
		}
	}
}

func (r *run) end(c *call, failed bool) {
	if c.exit == nil {
		return
	}
	c.exit(failed)
	c.exit = nil
	r.inFlight--
	if !failed && !c.cached {
		r.result.latencies = append(r.result.latencies, r.now-c.start)
	}
	if c.ofClient {
		r.schedule(0, clientCalls, nil)
	}
}

func (r *run) schedule(after time.Duration, k kind, c *call) {
	heap.Push(&r.events, event{r.now + after, k, c})
}
