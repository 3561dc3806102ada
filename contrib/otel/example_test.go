package otel_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.opentelemetry.io/otel/attribute"
	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	flumeotel "example.com/millrace/contrib/otel"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// connect starts an agent, and returns it with a client.
func connect(opts ...rpcclient.Option) (*testserver.Server, rpcclient.RpcClient) {
	agent, err := testserver.Listen()
	if err != nil {
		log.Fatal(err)
	}
	client, err := rpcclient.NewAvro(agent.Addr(), opts...)
	if err != nil {
		log.Fatal(err)
	}
	return agent, client
}

func ExampleNewExporter() {
	agent, client := connect()
	defer agent.Close()
	defer client.Close()

	p := producer.New(client, producer.Config{})
	provider := sdklog.NewLoggerProvider(
		sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))),
		sdklog.WithProcessor(sdklog.NewBatchProcessor(flumeotel.NewExporter(p, nil))),
	)

	// A bridge such as otelslog makes these records in a real program.
	var record otellog.Record
	record.SetTimestamp(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	record.SetSeverity(otellog.SeverityInfo)
	record.SetBody(attribute.StringValue("order placed"))
	ctx := context.Background()
	provider.Logger("checkout").Emit(ctx, record)

	fmt.Println(provider.Shutdown(ctx), p.Close(ctx))
	fmt.Printf("%s\n", agent.Events()[0].Body)
	// Output:
	// <nil> <nil>
	// {"time":"2026-01-01T00:00:00Z","level":"INFO","severity_number":9,"body":"order placed","resource":{"service.name":"shop"},"scope":"checkout"}
}

func ExampleInject() {
	ctx, span := sdktrace.NewTracerProvider().Tracer("shop").Start(context.Background(), "checkout")
	defer span.End()

	// The sender:
	e := event.NewText("order placed", nil)
	e.Headers = flumeotel.Inject(ctx, e.Headers)

	// The receiver, such as an rpcserver.Handler:
	received := trace.SpanContextFromContext(flumeotel.Extract(context.Background(), e.Headers))
	fmt.Println("the same trace:", received.TraceID() == span.SpanContext().TraceID())
	// Output: the same trace: true
}

func ExampleHooks() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	agent, client := connect(rpcclient.WithHooks(flumeotel.Hooks(provider)))
	defer agent.Close()
	defer client.Close()

	fmt.Println(client.Append(context.Background(), event.NewText("order placed", nil)))
	fmt.Println(spans.Ended()[0].Name())
	// Output:
	// <nil>
	// flume send
}
