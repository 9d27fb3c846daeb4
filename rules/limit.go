package rules

import "time"

// A Grade is what a [Limit] counts.
type Grade uint8

// The grades. The zero Grade belongs to a Limit that was never set.
const (
	GradeRate        Grade = iota + 1 // permits used in a period
	GradeConcurrency                  // permits in flight
)

// A Limit is how much a flow rule admits. Make one with [QPS], [Rate] or
// [Concurrency]. The zero Limit is invalid, so that a forgotten limit is an
// error and not a limit of 0, which blocks everything.
type Limit struct {
	permits  float64
	period   time.Duration
	burst    float64
	grade    Grade
	hasBurst bool
}

// QPS returns a limit of n permits a second.
func QPS(n float64) Limit { return Rate(n, time.Second) }

// Rate returns a limit of n permits in each period. n may be a fraction.
func Rate(n float64, period time.Duration) Limit {
	return Limit{grade: GradeRate, permits: n, period: period}
}

// Concurrency returns a limit of n permits in flight.
func Concurrency(n int) Limit {
	return Limit{grade: GradeConcurrency, permits: float64(n)}
}

// WithBurst returns l with a burst: the size of a [TokenBucket], or how far a
// [LeakyBucket] may run ahead of its schedule.
func (l Limit) WithBurst(n float64) Limit {
	l.burst, l.hasBurst = n, true
	return l
}

// Grade returns what l counts.
func (l Limit) Grade() Grade { return l.grade }

// Permits returns how many permits l allows, in a period or in flight.
func (l Limit) Permits() float64 { return l.permits }

// Period returns the period of a rate, and 0 for other grades.
func (l Limit) Period() time.Duration { return l.period }

// Burst returns the burst of l, and whether it has one.
func (l Limit) Burst() (n float64, ok bool) { return l.burst, l.hasBurst }

// withDefaultBurst returns l with a burst, if the algorithm has one.
func (l Limit) withDefaultBurst(a Algorithm) Limit {
	switch {
	case l.hasBurst, l.grade != GradeRate:
	case a == TokenBucket:
		return l.WithBurst(max(l.permits, 1))
	case a == LeakyBucket:
		return l.WithBurst(0)
	}
	return l
}
