package spillprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/spillway-go/spillway/adapters/internal/measure"
	"github.com/spillway-go/spillway/stat"
)

var bounds = measure.Bounds()

// A series is a point as a [prometheus.Metric]. The library's constant metrics allocate each
// label, bucket and number, which would be the most costly part of a scrape.
type series struct {
	desc    *prometheus.Desc
	kind    measure.Kind
	labels  []*dto.LabelPair
	value   float64
	latency *stat.Histogram
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	s.fill(out)
	return nil
}

func (s *series) fill(out *dto.Metric) {
	out.Label = s.labels
	switch s.kind {
	case measure.Counter:
		out.Counter = &dto.Counter{Value: new(s.value)}
	case measure.Histogram:
		out.Histogram = histogramOf(s.latency)
	default:
		out.Gauge = &dto.Gauge{Value: new(s.value)}
	}
}

// A labeler makes the series of one scrape. It holds the last pair of each label's name, since
// the points of a resource or a rule come together and can share it.
type labeler map[string]*dto.LabelPair

func (last labeler) series(p measure.Point, desc *prometheus.Desc) series {
	labels := make([]*dto.LabelPair, len(p.Metric.Labels))
	for i, name := range p.Metric.Labels {
		labels[i] = last[name]
		if labels[i] == nil || labels[i].GetValue() != p.Labels[i] {
			labels[i] = &dto.LabelPair{Name: &p.Metric.Labels[i], Value: new(p.Labels[i])}
			last[name] = labels[i]
		}
	}
	return series{desc, p.Metric.Kind, labels, p.Value, p.Latency}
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
		p.bucket.UpperBound = &bounds[i]
		p.bucket.CumulativeCount = &p.count
		buckets[i] = &p.bucket
	}
	return &dto.Histogram{SampleCount: new(h.Count()), SampleSum: &h.Seconds, Bucket: buckets}
}
