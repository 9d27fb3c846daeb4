package spillprom_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/spillway-go/spillway/adapters/internal/measure"
	"github.com/spillway-go/spillway/adapters/internal/measure/measuretest"
	"github.com/spillway-go/spillway/adapters/spillprom"
)

// plainCopy returns a registry of the library's own counters, gauges and histograms, with the
// same series as another.
func plainCopy(tb testing.TB, of prometheus.Gatherer) *prometheus.Registry {
	tb.Helper()
	families, err := of.Gather()
	if err != nil {
		tb.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	for _, f := range families {
		var names []string
		for _, pair := range f.Metric[0].Label {
			names = append(names, pair.GetName())
		}
		var add func(labels prometheus.Labels, m *dto.Metric)
		switch f.GetType() {
		case dto.MetricType_COUNTER:
			vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: f.GetName(), Help: f.GetHelp()}, names)
			registry.MustRegister(vec)
			add = func(labels prometheus.Labels, m *dto.Metric) { vec.With(labels).Add(m.Counter.GetValue()) }
		case dto.MetricType_GAUGE:
			vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: f.GetName(), Help: f.GetHelp()}, names)
			registry.MustRegister(vec)
			add = func(labels prometheus.Labels, m *dto.Metric) { vec.With(labels).Set(m.Gauge.GetValue()) }
		default:
			vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: f.GetName(), Help: f.GetHelp(), Buckets: measure.Bounds()}, names)
			registry.MustRegister(vec)
			add = func(labels prometheus.Labels, m *dto.Metric) { vec.With(labels).Observe(m.Histogram.GetSampleSum()) }
		}
		for _, m := range f.Metric {
			labels := prometheus.Labels{}
			for _, pair := range m.Label {
				labels[pair.GetName()] = pair.GetValue()
			}
			add(labels, m)
		}
	}
	return registry
}

// serve adds to a registry the other metrics that the Handler has.
func serve(registry *prometheus.Registry) http.Handler {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// A discard is a response that goes nowhere.
type discard struct{ *httptest.ResponseRecorder }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkScrape(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		for _, way := range []string{"Handler", "Collector", "plain"} {
			for _, encoding := range []string{"identity", "gzip"} {
				b.Run(fmt.Sprintf("%d/%s/%s", n, way, encoding), func(b *testing.B) {
					guard := measuretest.Crowded(b, n)
					handler := spillprom.Handler(guard)
					switch way {
					case "Collector":
						handler = serve(registryOf(b, guard))
					case "plain":
						handler = serve(plainCopy(b, registryOf(b, guard)))
					}
					request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
					request.Header.Set("Accept-Encoding", encoding)
					b.ReportAllocs()
					for b.Loop() {
						handler.ServeHTTP(discard{httptest.NewRecorder()}, request)
					}
				})
			}
		}
	}
}
