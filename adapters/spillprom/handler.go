package spillprom

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/internal/measure"
)

// Handler returns a handler that serves guard's metrics, and the usual ones of the Go runtime and
// the process, in the format that the scraper asks for.
func Handler(guard *spillway.Guard) http.Handler {
	usual := prometheus.NewRegistry()
	usual.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gatherer := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := usual.Gather()
		return append(families, gather(guard)...), err
	})
	return promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{})
}

// gather does without a registry, which would spend longer on checking and sorting the series
// than it takes to read them.
func gather(guard *spillway.Guard) (families []*dto.MetricFamily) {
	byMetric := make(map[*measure.Metric][]*dto.Metric)
	labels := make(labeler)
	measure.Read(guard, func(p measure.Point) {
		s := labels.series(p, nil)
		out := new(dto.Metric)
		s.fill(out)
		byMetric[p.Metric] = append(byMetric[p.Metric], out)
	})
	for _, m := range measure.All {
		if list := byMetric[m]; len(list) > 0 {
			families = append(families, &dto.MetricFamily{Name: &m.Name, Help: &m.Help, Type: typeOf(m.Kind).Enum(), Metric: list})
		}
	}
	return families
}

func typeOf(kind measure.Kind) dto.MetricType {
	switch kind {
	case measure.Counter:
		return dto.MetricType_COUNTER
	case measure.Histogram:
		return dto.MetricType_HISTOGRAM
	default:
		return dto.MetricType_GAUGE
	}
}
