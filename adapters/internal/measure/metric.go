// Package measure reads a Guard as metrics. It is what the Prometheus and OpenTelemetry
// adapters share: which metrics there are, and their values at one moment.
package measure

import (
	"time"

	"github.com/spillway-go/spillway/stat"
)

// A Kind says how a metric's values behave.
type Kind uint8

// The kinds of metric.
const (
	Counter   Kind = iota // a whole number that only rises
	Level                 // a whole number that rises and falls, and may be added up
	Gauge                 // any other reading
	Histogram             // latencies
)

// MaxLabels is the most labels that a metric has.
const MaxLabels = 3

// A Metric is a family of series.
type Metric struct {
	// Name is as Prometheus shows it. It is also what OpenTelemetry's exporters make of
	// OTelName, Unit and Kind.
	Name, OTelName string
	// Unit is in OpenTelemetry's notation.
	Unit string
	Kind Kind
	// Labels are in alphabetical order, which is how Prometheus wants them.
	Labels []string
	Help   string
}

// A Point is the value of one series.
type Point struct {
	Metric *Metric
	// Labels has a value for each of the metric's labels. They are valid UTF-8, and no two
	// points of a metric have the same.
	Labels [MaxLabels]string
	Value  float64

	// Latency and Since, when it began to count, take the place of Value in a [Histogram].
	Latency *stat.Histogram
	Since   time.Time
}

// Bounds returns the upper bounds of a [Histogram]'s counts, in seconds.
func Bounds() (seconds []float64) {
	for _, bound := range stat.HistogramBounds() {
		seconds = append(seconds, bound.Seconds())
	}
	return seconds
}
