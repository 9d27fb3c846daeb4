package rules

// An Algorithm is a way to count a rate.
type Algorithm string

// The algorithms, for a rate of N permits in a period.
const (
	// SlidingWindow admits at most N in any span of one period.
	SlidingWindow Algorithm = "sliding-window"
	// FixedWindow admits N in each period. Periods start at multiples of their
	// length since the Unix epoch.
	FixedWindow Algorithm = "fixed-window"
	// TokenBucket admits from a bucket that holds the burst, starts full and
	// refills at the rate.
	TokenBucket Algorithm = "token-bucket"
	// LeakyBucket admits evenly spaced calls, of which the burst may run ahead
	// of the schedule. A heavy call goes at its turn and the next one pays.
	LeakyBucket Algorithm = "leaky-bucket"
)

// A Flow rule limits the rate or the concurrency of a resource.
type Flow struct {
	// Name is shown in errors and must be unique in a Guard. If it is empty,
	// the rule goes by [Flow.String].
	Name string
	// Resource is the name that calls give to Entry. Write a star as `\*`.
	Resource string
	// Limit is required.
	Limit Limit
	// Algorithm is for rates only. The default is [SlidingWindow], or
	// [TokenBucket] if the limit has a burst.
	Algorithm Algorithm
}

// WithDefaults returns f with every default that applies to it filled in.
func (f Flow) WithDefaults() Flow {
	if f.Limit.grade != GradeRate {
		return f
	}
	switch {
	case f.Algorithm == "" && f.Limit.hasBurst:
		f.Algorithm = TokenBucket
	case f.Algorithm == "":
		f.Algorithm = SlidingWindow
	case f.Algorithm == TokenBucket && !f.Limit.hasBurst:
		f.Limit = f.Limit.WithBurst(max(f.Limit.permits, 1))
	case f.Algorithm == LeakyBucket && !f.Limit.hasBurst:
		f.Limit = f.Limit.WithBurst(0)
	}
	return f
}

// String says what the rule does, leaving out its name and its defaults, as in
// "api: rate 30/min burst 20". Two valid rules have the same string exactly if
// they mean the same. The period is part of the meaning: 60/min is not 1/s.
func (f Flow) String() string {
	f = f.WithDefaults()
	switch {
	case f.Algorithm == SlidingWindow, f.Algorithm == TokenBucket && f.Limit.burst != 0:
		f.Algorithm = ""
	case f.Algorithm == LeakyBucket && f.Limit.burst == 0:
		f.Limit.hasBurst = false
	}
	return flowSection.describe(&f)
}
