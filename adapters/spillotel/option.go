// Package spillotel shows a Guard to OpenTelemetry.
//
// [Register] adds observable instruments to a meter provider. The latency histogram, for which
// OpenTelemetry has no such instrument, comes from the [Producer] that a reader is given. Both
// read the Guard when metrics are collected, so calls pay nothing for them. The metrics are listed
// in docs/metrics.md.
//
// [RecordBlock] adds an event to the span of each blocked call.
package spillotel

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spillway-go/spillway/adapters/internal/measure"
)

const (
	// scopeName names the instrumentation scope of the metrics.
	scopeName = "github.com/spillway-go/spillway/adapters/spillotel"
	// namespace begins the name of each attribute and event.
	namespace = "spillway."
)

// An Option configures [Register] and [NewProducer].
type Option func(*settings)

type settings struct {
	constant []attribute.KeyValue
	keys     map[*measure.Metric][]attribute.Key
}

func newSettings(opts []Option) *settings {
	s := &settings{keys: make(map[*measure.Metric][]attribute.Key)}
	for _, opt := range opts {
		opt(s)
	}
	for _, m := range measure.All {
		for _, label := range m.Labels {
			s.keys[m] = append(s.keys[m], attribute.Key(namespace+label))
		}
	}
	return s
}

// WithAttributes adds attributes to every data point. Guards that share a provider or a reader
// need one that tells them apart.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return func(s *settings) { s.constant = append(s.constant, attrs...) }
}

func (s *settings) attributesOf(p measure.Point) attribute.Set {
	keys := s.keys[p.Metric]
	attrs := append(make([]attribute.KeyValue, 0, len(s.constant)+len(keys)), s.constant...)
	for i, key := range keys {
		attrs = append(attrs, key.String(p.Labels[i]))
	}
	return attribute.NewSet(attrs...)
}
