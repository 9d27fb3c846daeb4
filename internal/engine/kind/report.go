package kind

import (
	"errors"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// A Report is what a rule holds for all its keys. Each kind fills in what it has.
type Report struct {
	Keys, Waiting int
	// Open and HalfOpen count circuits.
	Open, HalfOpen int
	// Readings and Shedding are those of a system rule.
	Readings Readings
	Shedding float64
}

// Readings are what a system rule sees.
type Readings struct {
	CPU, Memory, Load       float64
	Latency, SchedulerDelay time.Duration
	Err                     error
}

// A Usage is the state of a rule for one key.
type Usage struct {
	chain.Quota
	// Used is the permits that count against the limit, and Waiting the calls in its queue.
	Used    float64
	Waiting int
	// Open and HalfOpen are the state of a circuit.
	Open, HalfOpen bool
	// Overflow is set if there was no room for the key, so that it counts with others.
	Overflow bool
}

// ErrOverflow is the error of resetting a key that has no state of its own.
var ErrOverflow = errors.New("it has no room for this key, which counts together with others; raise max_keys")
