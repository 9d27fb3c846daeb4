package spillotel_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/internal/measure"
	"github.com/spillway-go/spillway/adapters/internal/measure/measuretest"
	"github.com/spillway-go/spillway/adapters/spillotel"
)

// readerOf returns a reader of all of a Guard's metrics.
func readerOf(tb testing.TB, guard *spillway.Guard) sdk.Reader {
	tb.Helper()
	reader := sdk.NewManualReader(sdk.WithProducer(spillotel.NewProducer(guard)))
	if _, err := spillotel.Register(guard, sdk.NewMeterProvider(sdk.WithReader(reader), sdk.WithCardinalityLimit(0))); err != nil {
		tb.Fatal(err)
	}
	return reader
}

func collect(tb testing.TB, reader sdk.Reader) (metrics []metricdata.Metrics) {
	tb.Helper()
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(tb.Context(), &collected); err != nil {
		tb.Fatal(err)
	}
	for _, scope := range collected.ScopeMetrics {
		metrics = append(metrics, scope.Metrics...)
	}
	return metrics
}

// linesOf returns a line for each data point: its kind, name, attributes and value.
func linesOf(metrics []metricdata.Metrics) (lines []string) {
	for _, m := range metrics {
		add := func(kind string, attrs attribute.Set, value string) {
			lines = append(lines, fmt.Sprintf("%s %s{%s} %s", kind, m.Name, attrs.Encoded(attribute.DefaultEncoder()), value))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(map[bool]string{true: "counter", false: "updown"}[data.IsMonotonic], p.Attributes, fmt.Sprint(p.Value))
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				add("gauge", p.Attributes, fmt.Sprint(p.Value))
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add("histogram", p.Attributes, fmt.Sprintf("%d %.2f %v", p.Count, p.Sum, p.BucketCounts))
			}
		}
	}
	return lines
}

func has(t *testing.T, lines []string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !slices.Contains(lines, want) {
			t.Errorf("%s is not among\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

func TestCollectionShowsWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics := collect(t, readerOf(t, measuretest.Busy(t)))
		lines := linesOf(metrics)
		has(t, lines,
			"counter spillway.calls{spillway.outcome=blocked,spillway.resource=pay} 2",
			"updown spillway.waiting_calls{spillway.resource=report} 1",
			"histogram spillway.call.duration{spillway.resource=report} 1 0.09 [0 0 0 0 0 1 0 0 0 0 0 0 0]",
			"counter spillway.rule.would_block{spillway.reason=rate,spillway.rule=trial} 6",
			"gauge spillway.rule.limit{spillway.rule=searches} 5",
			"updown spillway.breaker.state{spillway.rule=payments,spillway.state=open} 1",
			"gauge spillway.store.up{} 1")
		if len(metrics) != len(measure.All) {
			t.Errorf("%d metrics were collected, want %d", len(metrics), len(measure.All))
		}
		if strings.Contains(strings.Join(lines, ""), measuretest.Secret) {
			t.Error("an attribute value is shown")
		}
	})
}

func TestHistogramStartsAgainWithItsResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := measuretest.New(t, "flow: []", spillway.WithMaxResources(1))
		reader := sdk.NewManualReader(sdk.WithProducer(spillotel.NewProducer(guard)))
		sdk.NewMeterProvider(sdk.WithReader(reader))
		for _, resource := range []string{"A", "B", "A"} {
			start := time.Now()
			measuretest.Call(t, guard, resource, 2, false)
			time.Sleep(time.Minute)
			p := collect(t, reader)[0].Data.(metricdata.Histogram[float64]).DataPoints[0]
			if p.Count != 2 || !p.StartTime.Equal(start) || !p.Time.Equal(time.Now()) || len(p.Bounds) != len(p.BucketCounts)-1 {
				t.Errorf("%s, first called at %v, has %+v", resource, start, p)
			}
		}
	})
}

func TestGuardsShareAProviderUntilUnregistered(t *testing.T) {
	reader := sdk.NewManualReader()
	provider := sdk.NewMeterProvider(sdk.WithReader(reader))
	var unregister func() error
	for i, name := range []string{"a", "b"} {
		guard := spillway.New()
		measuretest.Call(t, guard, "R", i+1, false)
		registration, err := spillotel.Register(guard, provider, spillotel.WithAttributes(attribute.String("guard", name)))
		if err != nil {
			t.Fatal(err)
		}
		unregister = registration.Unregister
	}
	const a, b = "counter spillway.calls{guard=a,spillway.outcome=passed,spillway.resource=R} 1",
		"counter spillway.calls{guard=b,spillway.outcome=passed,spillway.resource=R} 2"
	has(t, linesOf(collect(t, reader)), a, b)

	if err := unregister(); err != nil {
		t.Fatal(err)
	}
	lines := linesOf(collect(t, reader))
	if has(t, lines, a); slices.Contains(lines, b) {
		t.Error("the Guard is still observed")
	}
}

func BenchmarkCollect(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			reader := readerOf(b, measuretest.Crowded(b, n))
			b.ReportAllocs()
			for b.Loop() {
				collect(b, reader)
			}
		})
	}
}
