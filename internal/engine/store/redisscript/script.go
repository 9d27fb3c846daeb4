// Package redisscript is the rate algorithms as a Redis script, and the packing of
// its arguments and results. It knows nothing of connections.
package redisscript

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/spillway-go/spillway/internal/engine/store"
)

// Source is the script. It takes the keys of a batch, and as its argument their requests.
//
//go:embed meters.lua
var Source string

// Version is that of the stored states. It is a part of their keys.
const Version = "v1"

const (
	replyNumbers = 6
	replySize    = 8 * replyNumbers
	// most bounds the numbers that the script is given, so that its sums are exact.
	most = 1 << 52
)

// A Job is a request, and the place for its reply.
type Job struct {
	store.Request
	Reply store.Reply
}

// alike reports whether two jobs can be sent as one request for "up to two of these".
func alike(a, b *Job) bool { return a.Op == store.Take && a.Patience == 0 && a.Request == b.Request }

// run returns how many of the first jobs can be sent as one request.
func run(jobs []*Job) int {
	n := 1
	for n < min(len(jobs), math.MaxUint16) && alike(jobs[0], jobs[n]) {
		n++
	}
	return n
}

// Append appends the requests of some jobs that have the same key.
func Append(args []byte, jobs []*Job) []byte {
	for len(jobs) > 0 {
		j, count, more := jobs[0], run(jobs), byte(0)
		if jobs = jobs[count:]; len(jobs) > 0 {
			more = 1
		}
		args = binary.LittleEndian.AppendUint16(append(args, more, byte(j.Op), byte(j.Limit.Algorithm)), uint16(count))
		for _, number := range [...]float64{
			float64(min(j.Permits, most)), float64(j.Patience / time.Microsecond), float64(j.Ticket),
			j.Limit.Size, j.Limit.Unit, j.Limit.Rate,
		} {
			args = binary.LittleEndian.AppendUint64(args, math.Float64bits(number))
		}
	}
	return args
}

// Read fills in the replies of jobs that were given to [Append], from the start of the
// script's result, and returns the rest of that.
func Read(result []byte, jobs []*Job) (rest []byte, err error) {
	for len(jobs) > 0 {
		if len(result) < replySize {
			return nil, fmt.Errorf("the script's result is %d bytes short", replySize-len(result))
		}
		var numbers [replyNumbers]float64
		for i := range numbers {
			numbers[i] = math.Float64frombits(binary.LittleEndian.Uint64(result[8*i:]))
		}
		count := run(jobs)
		share(numbers, jobs[:count])
		result, jobs = result[replySize:], jobs[count:]
	}
	return result, nil
}

// share gives each job of one request the reply that it would have had alone. Only the
// time until all permits are free is that of the last.
func share(numbers [replyNumbers]float64, jobs []*Job) {
	granted := int(numbers[0])
	last := store.Reply{
		Wait: time.Duration(numbers[1]) * time.Microsecond, Ticket: int64(numbers[2]),
		Used: numbers[3], Remaining: int64(numbers[4]), Reset: time.Duration(numbers[5]) * time.Microsecond,
	}
	for i, j := range jobs {
		if j.Reply = last; i < granted {
			j.Reply.Granted = true
			j.Reply.Remaining += int64(granted-1-i) * j.Permits
			if j.Patience == 0 {
				j.Reply.Wait = 0
			}
		}
	}
}
