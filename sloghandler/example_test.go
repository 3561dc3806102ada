package sloghandler_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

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
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{} // so that the output is always the same
			}
			return a
		},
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
