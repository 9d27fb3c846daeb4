package spillotel_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillotel"
	"github.com/spillway-go/spillway/rules"
)

func Example() {
	ctx, guard := context.Background(), spillway.New()

	// A program would use a periodic reader, with its exporter.
	reader := metric.NewManualReader(metric.WithProducer(spillotel.NewProducer(guard)))
	if _, err := spillotel.Register(guard, metric.NewMeterProvider(metric.WithReader(reader))); err != nil {
		log.Fatal(err)
	}

	e, _ := guard.Entry(ctx, "checkout")
	e.Exit()

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Fatal(err)
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			fmt.Println(m.Name)
		}
	}
	// Unordered output:
	// spillway.calls
	// spillway.in_flight_calls
	// spillway.waiting_calls
	// spillway.call.duration
}

func ExampleRecordBlock() {
	guard := spillway.New(spillway.OnBlock(spillotel.RecordBlock))
	set, err := rules.Parse([]byte(`flow: [{name: closed-for-now, resource: checkout, qps: 0}]`))
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.Load(set); err != nil {
		log.Fatal(err)
	}

	recorder := tracetest.NewSpanRecorder()
	tracer := trace.NewTracerProvider(trace.WithSpanProcessor(recorder)).Tracer("shop")
	ctx, span := tracer.Start(context.Background(), "POST /checkout")
	e, _ := guard.Entry(ctx, "checkout")
	e.Exit()
	span.End()

	event := recorder.Ended()[0].Events()[0]
	fmt.Println(event.Name)
	for _, attr := range event.Attributes {
		fmt.Println(attr.Key, attr.Value.AsString())
	}
	// Output:
	// spillway.blocked
	// spillway.resource checkout
	// spillway.rule closed-for-now
	// spillway.reason rate
}
