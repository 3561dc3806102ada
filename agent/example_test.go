package agent_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"example.com/millrace/agent"
	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// printer is a sink that prints each body.
type printer struct{ component.NoKeys }

func (printer) BatchSize() int              { return 100 }
func (printer) Open(context.Context) error  { return nil }
func (printer) Close(context.Context) error { return nil }

func (printer) Write(_ context.Context, batch *component.Batch) error {
	for _, e := range batch.Events {
		if _, err := fmt.Printf("%s\n", e.Body); err != nil {
			return err
		}
	}
	return nil
}

func Example() {
	stateDir, err := os.MkdirTemp("", "millrace")
	if err != nil {
		log.Fatal(err)
	}
	registry := builtin.Registry()
	registry.Sinks.Add("printer", func() component.Sink { return printer{} })

	ctx, stop := context.WithCancel(context.Background())
	a, err := agent.New(ctx, agent.Config{Options: plan.Options{
		Agent: "app", Registry: registry, StateDir: stateDir, Logger: slog.New(slog.DiscardHandler),
		Properties: config.Properties{
			"app.sources": "in", "app.sources.in.type": "embedded", "app.sources.in.channels": "buffer",
			"app.channels": "buffer", "app.channels.buffer.type": "memory",
			"app.sinks": "out", "app.sinks.out.type": "printer", "app.sinks.out.channel": "buffer",
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- a.Run(ctx) }()

	if err := a.Put(ctx, "in", event.NewText("hello", nil), event.NewText("goodbye", nil)); err != nil {
		log.Fatal(err)
	}
	stop()
	if err := <-stopped; err != nil {
		log.Fatal(err)
	}
	fmt.Println(a.Status().Sinks[0].Counts["EventDrainSuccessCount"], "delivered")
	_ = os.RemoveAll(stateDir)
	// Output:
	// hello
	// goodbye
	// 2 delivered
}

// A program can reload on its own cue, such as a request to an admin endpoint.
func ExampleAgent_Reload() {
	ctx := context.Background()
	a, err := agent.New(ctx, agent.Config{
		Options:        plan.Options{Agent: "a1", Files: []string{"flume.conf"}, Registry: builtin.Registry()},
		ReloadInterval: -1,
	})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		if err := a.Reload(ctx); err != nil {
			log.Print("the old configuration is still running: ", err)
		}
	}()
	log.Print(a.Run(ctx))
}
