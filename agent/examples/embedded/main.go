// Embedded runs an agent inside a program, with an interceptor and a sink of the
// program's own, and puts events into it.
//
//	go run ./agent/examples/embedded
package main

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"example.com/millrace/agent"
	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

//go:embed flume.conf
var flumeConf string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	file, err := config.Parse(strings.NewReader(flumeConf))
	if err != nil {
		return err
	}
	registry := builtin.Registry()
	registry.Interceptors.Add("mask", func() component.Interceptor { return &mask{} })
	registry.Sinks.Add("print", func() component.Sink { return &printer{out: out} })

	a, err := agent.New(ctx, agent.Config{Options: plan.Options{Agent: "shop", Properties: file.Properties(), Registry: registry}})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- a.Run(running) }()

	err = a.Put(ctx, "app",
		event.NewText("order 1041 paid", map[string]string{"card": "4111111111111111"}),
		event.NewText("order 1041 shipped", nil))

	// The stop drains the channel, and saves what the sink could not take.
	stop()
	return errors.Join(err, <-stopped)
}
