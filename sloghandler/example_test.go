package sloghandler_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/sloghandler"
	"example.com/millrace/testserver"
)

// startProducer returns a producer, and a function that closes it and prints what
// its agent received, with one of the headers.
func startProducer() (p *producer.Producer, finish func(header string)) {
	agent, err := testserver.Listen()
	if err != nil {
		log.Fatal(err)
	}
	client, err := rpcclient.NewAvro(agent.Addr())
	if err != nil {
		log.Fatal(err)
	}
	p = producer.New(client, producer.Config{})
	return p, func(header string) {
		if err := p.Close(context.Background()); err != nil {
			fmt.Println(err)
		}
		_ = client.Close()
		agent.Close()
		for _, e := range agent.Events() {
			fmt.Printf("%s=%s %s\n", header, e.Headers.Map()[header], e.Body)
		}
	}
}

func ExampleNew() {
	p, finish := startProducer()
	defer finish("tenant")

	logger := slog.New(sloghandler.New(p, &sloghandler.Options{
		HeaderAttrs: []string{"tenant"},
		ReplaceAttr: withoutTime,
	}))
	logger.With("tenant", "acme").Info("order placed", "items", 3)
	// Output: tenant=acme {"level":"INFO","msg":"order placed","tenant":"acme","items":3}
}

func ExampleNewWriter() {
	p, finish := startProducer()
	defer finish("app")

	w := sloghandler.NewWriter(p, &sloghandler.WriterOptions{Headers: map[string]string{"app": "shop"}})
	log.New(w, "", 0).Print("first line\nsecond line")
	// Output:
	// app=shop first line
	// app=shop second line
}

// zap's console encoder writes records like this one. Pass the writer to
// zapcore.NewCore, or to zerolog.New.
func ExampleNewWriter_stackTrace() {
	p, finish := startProducer()
	defer finish(sloghandler.LevelHeader)

	w := sloghandler.NewWriter(p, nil)
	fmt.Fprint(w, "warn\tslow query\nmain.checkout\n\t/src/shop/main.go:42\n")
	// Output:
	// level=WARN warn	slow query
	// main.checkout
	// 	/src/shop/main.go:42
}

// The line of log.Fatal or log.Panic is flushed before the program ends. It also goes
// to the fallback, which is standard error unless it is set.
func ExampleNewWriter_fatal() {
	p, finish := startProducer()
	defer finish("app")

	logger := log.New(sloghandler.NewWriter(p, &sloghandler.WriterOptions{
		Headers:  map[string]string{"app": "shop"},
		Fallback: os.Stdout,
	}), "", 0)
	defer func() { _ = recover() }()

	logger.Panic("no database")
	// Output:
	// no database
	// app=shop no database
}

func ExampleOptions_contextHeaders() {
	p, finish := startProducer()
	defer finish("tenant")

	type tenantKey struct{}
	logger := slog.New(sloghandler.New(p, &sloghandler.Options{
		ContextHeaders: func(ctx context.Context, headers event.Headers) event.Headers {
			if tenant, ok := ctx.Value(tenantKey{}).(string); ok {
				headers.Set("tenant", tenant)
			}
			return headers
		},
		ReplaceAttr: withoutTime,
	}))
	logger.InfoContext(context.WithValue(context.Background(), tenantKey{}, "acme"), "order placed")
	// Output: tenant=acme {"level":"INFO","msg":"order placed"}
}

// withoutTime keeps the output the same on every run.
func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}
