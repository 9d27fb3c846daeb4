// Package redisscript has the rate algorithms as a Redis script, and packs the script's arguments
// and results. It knows nothing of connections.
//
// All numbers are little-endian. The script's one argument is the requests for its first key, then
// those for its second key, and so on. A request is:
//
//	uint8        1 if another request for the same key follows
//	uint8        the op
//	uint8        the algorithm
//	uint16       how many equal jobs the request stands for
//	6 × float64  permits, patience in microseconds, ticket, size, unit and rate
//
// The result has a reply for each request:
//
//	6 × float64  jobs granted, wait in microseconds, ticket, used, remaining, reset in microseconds
package redisscript

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/spillway-go/spillway/internal/engine/store"
)

// Source is the text of the script.
//
//go:embed meters.lua
var Source string

// Version is the version of the stored states. It is a part of their keys.
const Version = "v1"

const (
	replyNumbers = 6
	replySize    = 8 * replyNumbers
	// maxPermits keeps the script's sums exact, since Lua counts in float64.
	maxPermits = 1 << 52
)

// A Job is a request, and the place for its reply.
type Job struct {
	store.Request
	Reply store.Reply
}

// mergeable returns how many of the first jobs can be sent as one request. Equal takes that do not
// wait can be: a hundred calls to a busy key become "grant up to a hundred of these".
func mergeable(jobs []*Job) int {
	first := jobs[0]
	if first.Op != store.Take || first.Patience != 0 {
		return 1
	}
	n := 1
	for n < min(len(jobs), math.MaxUint16) && jobs[n].Request == first.Request {
		n++
	}
	return n
}

// Append appends to the script's argument the requests of jobs, which all have the same key.
func Append(args []byte, jobs []*Job) []byte {
	for len(jobs) > 0 {
		j := jobs[0]
		count := mergeable(jobs)
		jobs = jobs[count:]

		var more byte
		if len(jobs) > 0 {
			more = 1
		}
		args = append(args, more, byte(j.Op), byte(j.Limit.Algorithm))
		args = binary.LittleEndian.AppendUint16(args, uint16(count))
		for _, number := range [...]float64{
			float64(min(j.Permits, maxPermits)), float64(j.Patience / time.Microsecond), float64(j.Ticket),
			j.Limit.Size, j.Limit.Unit, j.Limit.Rate,
		} {
			args = binary.LittleEndian.AppendUint64(args, math.Float64bits(number))
		}
	}
	return args
}

// Read fills in the replies of jobs that were given to [Append]. It reads from the start of the
// script's result, and returns the rest of the result.
func Read(result []byte, jobs []*Job) (rest []byte, err error) {
	for len(jobs) > 0 {
		if len(result) < replySize {
			return nil, fmt.Errorf("the script's result is %d bytes short", replySize-len(result))
		}
		var numbers [replyNumbers]float64
		for i := range numbers {
			numbers[i] = math.Float64frombits(binary.LittleEndian.Uint64(result[8*i:]))
		}
		count := mergeable(jobs)
		splitReply(numbers, jobs[:count])
		result = result[replySize:]
		jobs = jobs[count:]
	}
	return result, nil
}

// splitReply gives each of the merged jobs the verdict and the Remaining that it would have had
// alone. Used and Reset are those after the last job.
func splitReply(numbers [replyNumbers]float64, jobs []*Job) {
	granted := int(numbers[0])
	last := store.Reply{
		Wait:      time.Duration(numbers[1]) * time.Microsecond,
		Ticket:    int64(numbers[2]),
		Used:      numbers[3],
		Remaining: int64(numbers[4]),
		Reset:     time.Duration(numbers[5]) * time.Microsecond,
	}
	for i, j := range jobs {
		j.Reply = last
		if i >= granted {
			continue
		}
		j.Reply.Granted = true
		j.Reply.Remaining += int64(granted-1-i) * j.Permits
		if j.Patience == 0 {
			j.Reply.Wait = 0 // the wait is that of the jobs that were refused
		}
	}
}
