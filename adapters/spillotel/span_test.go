package spillotel_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/internal/measure"
	"github.com/spillway-go/spillway/adapters/internal/measure/measuretest"
	"github.com/spillway-go/spillway/adapters/spillotel"
	"github.com/spillway-go/spillway/entry"
)

func TestBlocksAreEventsOfTheSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := measuretest.New(t, `
flow:
  - {name: trial, resource: A, rate: 1/min, per: plan, show_keys: true, dry_run: true}
  - {name: users, resource: A, rate: 2/min, per: user}`, spillway.OnBlock(spillotel.RecordBlock))
		recorder := tracetest.NewSpanRecorder()
		ctx, span := trace.NewTracerProvider(trace.WithSpanProcessor(recorder)).Tracer("").Start(t.Context(), "request")
		for _, plan := range []string{"free\xff", "free\xff", "paid"} {
			e, _ := guard.Entry(ctx, "A", entry.Attr("plan", plan), entry.Attr("user", measuretest.Secret))
			e.Exit()
		}
		span.End()

		var got []string
		ended := recorder.Ended()[0]
		for _, event := range ended.Events() {
			text := event.Name
			for _, attr := range event.Attributes {
				text += fmt.Sprint(" ", attr.Key, "=", attr.Value.AsInterface())
			}
			got = append(got, text)
		}
		want := []string{
			"spillway.would_block spillway.resource=A spillway.rule=trial spillway.reason=rate spillway.key=" +
				measure.Label("free\xff") + " spillway.retry_after=60",
			"spillway.blocked spillway.resource=A spillway.rule=users spillway.reason=rate spillway.retry_after=60",
		}
		if diff := cmp.Diff(want, got); diff != "" || ended.Status().Code != codes.Unset {
			t.Errorf("the status is %v, and the events differ (-want +got):\n%s", ended.Status(), diff)
		}
	})
}

func TestBlockWithoutASpanAllocatesNothing(t *testing.T) {
	ctx, block := t.Context(), &entry.BlockError{Resource: "A"}
	if allocs := testing.AllocsPerRun(100, func() { spillotel.RecordBlock(ctx, block) }); allocs != 0 {
		t.Errorf("it allocates %v times", allocs)
	}
}
