package worker

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/stokerhq/stoker/jobs"
)

// startSpans starts a span for each task, in its sender's trace. A batch has
// no one trace, so the returned context carries a span only for a lone task.
func (w *Worker) startSpans(ctx context.Context, tasks []*task) (_ context.Context, end func()) {
	if w.cfg.Tracing == nil {
		return ctx, func() {}
	}
	tracer := w.cfg.Tracing.Tracer("github.com/stokerhq/stoker/worker")
	spans := make([]trace.Span, len(tasks))
	for i, t := range tasks {
		parent := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": t.envelope.TraceParent})
		_, spans[i] = tracer.Start(parent, "process "+t.kind, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
			attribute.String("messaging.system", "azure_storage_queue"),
			attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.destination.name", t.message.source.queue.Name),
			attribute.String("messaging.message.id", t.message.id()),
			attribute.String("stoker.job.id", t.shownID()),
			attribute.String("stoker.job.type", t.kind),
			attribute.String("stoker.tenant", t.lane.Tenant),
			attribute.Int("stoker.batch.size", len(tasks)),
		))
	}
	if len(spans) == 1 {
		ctx = trace.ContextWithSpan(ctx, spans[0])
	}
	return ctx, func() {
		for i, t := range tasks {
			result, ended := t.result()
			outcome := string(result.Outcome)
			if !ended {
				outcome = t.Err.Error()
			} else if result.Outcome == jobs.Dead {
				spans[i].SetStatus(codes.Error, result.Error)
			}
			spans[i].SetAttributes(attribute.String("stoker.outcome", outcome))
			spans[i].End()
		}
	}
}
