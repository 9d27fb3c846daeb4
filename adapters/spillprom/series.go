package spillprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/spillway-go/spillway/internal/measure"
	"github.com/spillway-go/spillway/stat"
)

var bounds = measure.Bounds()

// A series is a point as a [prometheus.Metric]. Unlike the library's constant metrics, which
// allocate each label, bucket and number, it makes its message in a few pieces.
type series struct {
	desc    *prometheus.Desc
	metric  *measure.Metric
	labels  [measure.MaxLabels]string
	value   float64
	latency *stat.Histogram
}

func newSeries(p measure.Point, desc *prometheus.Desc) *series {
	return &series{desc, p.Metric, p.Labels, p.Value, p.Latency}
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	s.fill(out)
	return nil
}

func (s *series) fill(out *dto.Metric) {
	names := s.metric.Labels
	pairs := make([]dto.LabelPair, len(names))
	out.Label = make([]*dto.LabelPair, len(names))
	for i := range pairs {
		pairs[i].Name, pairs[i].Value = &names[i], &s.labels[i]
		out.Label[i] = &pairs[i]
	}
	switch s.metric.Kind {
	case measure.Counter:
		out.Counter = &dto.Counter{Value: &s.value}
	case measure.Histogram:
		out.Histogram = histogramOf(s.latency)
	default:
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
}

func histogramOf(h *stat.Histogram) *dto.Histogram {
	parts := make([]struct {
		bucket dto.Bucket
		count  uint64
	}, len(bounds))
	buckets := make([]*dto.Bucket, len(bounds))
	var below uint64
	for i := range parts {
		p := &parts[i]
		below += h.Counts[i]
		p.count = below
		p.bucket.UpperBound, p.bucket.CumulativeCount = &bounds[i], &p.count
		buckets[i] = &p.bucket
	}
	return &dto.Histogram{SampleCount: new(h.Count()), SampleSum: &h.Seconds, Bucket: buckets}
}
