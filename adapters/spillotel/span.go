package spillotel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spillway-go/spillway/adapters/internal/measure"
	"github.com/spillway-go/spillway/entry"
)

// RecordBlock adds the event "spillway.blocked" to the span in ctx, or "spillway.would_block" for
// a dry run. Give it to [spillway.OnBlock]. It leaves the span's status alone, and costs next to
// nothing unless the span is being recorded.
func RecordBlock(ctx context.Context, block *entry.BlockError) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	var attrs []attribute.KeyValue
	text := func(name, value string) {
		if value != "" {
			attrs = append(attrs, attribute.String(name, measure.Label(value)))
		}
	}
	text(namespace+"resource", block.Resource)
	text(namespace+"rule", block.Rule)
	text(namespace+"reason", string(block.Reason))
	text(namespace+"key", block.Key)
	if block.RetryAfter > 0 {
		attrs = append(attrs, attribute.Float64(namespace+"retry_after", block.RetryAfter.Seconds()))
	}

	name := namespace + "blocked"
	if block.DryRun {
		name = namespace + "would_block"
	}
	span.AddEvent(name, trace.WithAttributes(attrs...))
}
