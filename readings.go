package spillway

import (
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway/internal/overload"
)

// Readings are what a system rule compares with the thresholds of the same names, averaged
// over the last moments. Those that it has no threshold for are zero.
type Readings struct {
	CPU, Memory, Load       float64
	Latency, SchedulerDelay time.Duration
	// Err is why one of them cannot be taken at present. That one sheds nothing meanwhile.
	Err error
}

func readingsOf(s overload.Status) Readings {
	r := s.Readings
	duration := func(seconds float64) time.Duration { return time.Duration(math.Round(seconds * float64(time.Second))) }
	return Readings{
		CPU: r[overload.CPU], Memory: r[overload.Memory], Load: r[overload.Load],
		Latency: duration(r[overload.Latency]), SchedulerDelay: duration(r[overload.SchedulerDelay]), Err: s.Err,
	}
}

func (g *Guard) readingFailed(err error) {
	g.reporter.logger.Error("system reading failed", zap.Error(err))
}
