package prom_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/millrace/contrib/prom"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/sloghandler"
	"example.com/millrace/testserver"
)

func Example() {
	agent, err := testserver.Listen()
	if err != nil {
		log.Fatal(err)
	}
	attempts := prom.NewAttemptCollector()
	client, err := rpcclient.NewAvro(agent.Addr(), rpcclient.WithName("logs"), rpcclient.WithHooks(attempts.Hooks()))
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()
	defer client.Close()
	p := producer.New(client, producer.Config{})
	handler := sloghandler.New(p, nil)

	registry := prometheus.NewRegistry() // serve it with promhttp.HandlerFor
	registry.MustRegister(attempts, prom.NewClientCollector(client), prom.NewProducerCollector(p), prom.NewLogCollector(handler))

	slog.New(handler).Info("order placed")
	fmt.Println(p.Close(context.Background()))

	families, _ := registry.Gather()
	for _, family := range families {
		if strings.HasSuffix(family.GetName(), "stored_events_total") {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output:
	// <nil>
	// millrace_producer_stored_events_total 1
}

// A label tells two servers apart. The same goes for producers and handlers.
func ExampleNewServerCollector() {
	registry := prometheus.NewRegistry()
	for name, server := range map[string]*rpcserver.Server{"public": {}, "internal": {}} {
		prometheus.WrapRegistererWith(prometheus.Labels{"server": name}, registry).MustRegister(prom.NewServerCollector(server))
	}

	families, _ := registry.Gather()
	for _, family := range families {
		fmt.Println(family.GetName(), len(family.GetMetric()))
	}
	// Output:
	// millrace_server_calls_total 8
	// millrace_server_connections 2
	// millrace_server_events_total 2
	// millrace_server_refused_connections_total 2
}
