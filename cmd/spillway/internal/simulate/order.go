package simulate

import (
	"container/heap"
	"time"
)

const (
	// These bound the calls that an order holds for sorting, and again those that it holds for spreading.
	heldCalls = 100_000
	heldBytes = 64 << 20
	// maxLateness is how far behind the replay a line may be and still take part.
	maxLateness = time.Minute
)

// An order sorts calls by their arrival. It holds back a fixed number of calls, not a span of time,
// so that one wrong timestamp does not make all later calls seem late.
//
// While no time has had a fraction, it also spreads the calls of each second evenly over that
// second. Left at its start they would be a burst that never happened.
type order struct {
	emit     func(*call)
	noSpread bool

	held     arrivals
	heldSize int
	last     time.Duration // the arrival of the last call to leave held

	second     []*call // those that have left held with that arrival
	secondSize int
	used       time.Duration // of their second, by calls for which there was no room
	drift      time.Duration // what rounding has added to the seconds so far

	precise                  bool
	previous                 time.Duration // the time on the last line
	unordered, late, tooLate int64
	whole, spreadOut         int64 // the calls whose times had no fraction, and those that were given one
}

func (o *order) add(c *call, precise bool) {
	o.precise = o.precise || precise
	o.unordered += count(c.logged < o.previous)
	o.previous = c.logged
	if c.logged < o.last-maxLateness {
		o.tooLate++
		return
	}
	o.whole += count(!precise)
	o.late += count(c.at < o.last)
	c.at = max(c.at, o.last)
	heap.Push(&o.held, arrival{c.at, c.line, c})
	for o.heldSize += c.size; len(o.held) > heldCalls || o.heldSize > heldBytes; {
		o.release()
	}
}

func (o *order) flush() {
	for len(o.held) > 0 {
		o.release()
	}
	o.spread(time.Second)
}

func (o *order) release() {
	c := o.held[0].call
	heap.Pop(&o.held)
	o.heldSize -= c.size
	if c.at != o.last {
		o.spread(time.Second)
		o.last = c.at
		o.used = 0
	} else if len(o.second) >= heldCalls || o.secondSize >= heldBytes {
		o.spread((o.used + time.Second) / 2) // nothing says how many more will come
	}
	o.second = append(o.second, c)
	o.secondSize += c.size
}

// spread emits the calls of the present second, over what is left of it up to end.
func (o *order) spread(end time.Duration) {
	if len(o.second) > 0 && !o.precise && !o.noSpread {
		o.space(end - o.used)
	}
	for _, c := range o.second {
		o.emit(c)
	}
	clear(o.second)
	o.second = o.second[:0]
	o.secondSize = 0
	o.used = end
}

// space gives the calls of the present second equal shares of a span. A share is rounded up,
// since a leaky bucket of 3/s blocks a call that is a third of a nanosecond early. So the seconds
// that follow start a little later, until that would push a call out of its own.
func (o *order) space(span time.Duration) {
	n := time.Duration(len(o.second))
	share := (span + n - 1) / n
	if o.drift+o.used+(n-1)*share >= time.Second {
		o.drift = 0
	}
	for i, c := range o.second {
		c.at += min(o.drift+o.used+time.Duration(i)*share, time.Second-1)
	}
	o.drift += n*share - span
	o.spreadOut += int64(n)
}

// An arrival keeps a call's sort key beside the pointer, which saves most cache misses.
type arrival struct {
	at   time.Duration
	line int64
	call *call
}

// arrivals are a heap, the earliest first and then in the order of the log.
type arrivals []arrival

func (a arrivals) Len() int      { return len(a) }
func (a arrivals) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a arrivals) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].line < a[j].line
}
func (a *arrivals) Push(x any) { *a = append(*a, x.(arrival)) }

func (a *arrivals) Pop() any {
	last := len(*a) - 1
	(*a)[last] = arrival{}
	*a = (*a)[:last]
	return nil
}
