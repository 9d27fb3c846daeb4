package spillotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/internal/measure"
)

// A Producer supplies a Guard's latency histogram to the reader that is given it with the SDK's
// WithProducer option. It is always cumulative, and views do not apply to it.
type Producer struct {
	guard    *spillway.Guard
	settings *settings
}

// NewProducer returns a producer of guard's latency histogram.
func NewProducer(guard *spillway.Guard, opts ...Option) *Producer {
	return &Producer{guard, newSettings(opts)}
}

// Produce implements the SDK's Producer interface.
func (p *Producer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	var points []metricdata.HistogramDataPoint[float64]
	m := measure.Duration
	bounds := measure.Bounds()
	measure.ReadResources(p.guard, func(point measure.Point) {
		if point.Metric == m {
			h := point.Latency
			points = append(points, metricdata.HistogramDataPoint[float64]{
				Attributes: p.settings.attributesOf(point), StartTime: point.Since,
				Count: h.Count(), Sum: h.Seconds, Bounds: bounds, BucketCounts: h.Counts[:],
			})
		}
	})
	if len(points) == 0 {
		return nil, nil
	}
	now := time.Now() // after the reading, so that no point ends before it starts
	for i := range points {
		points[i].Time = now
	}
	return []metricdata.ScopeMetrics{{
		Scope: instrumentation.Scope{Name: scopeName},
		Metrics: []metricdata.Metrics{{
			Name: m.OTelName, Description: m.Help, Unit: m.Unit,
			Data: metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality, DataPoints: points},
		}},
	}}, nil
}
