// Prometheus sends a heartbeat to Flume each second, and exports the figures of
// its client and producer. Stop and start the agent to see them change.
//
//	millrace listen &
//	go run ./contrib/prom/example &
//	curl http://127.0.0.1:2112/metrics
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/millrace/contrib/prom"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:2112", "address to serve /metrics on")
	agent := flag.String("agent", "127.0.0.1:41414", "address of the agent's Avro source")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	listener, err := net.Listen("tcp", *listen)
	if err == nil {
		err = run(ctx, listener, *agent, time.Tick(time.Second))
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "prometheus:", err)
		os.Exit(1)
	}
}

// run serves the metrics, and sends an event for each beat, until ctx ends.
func run(ctx context.Context, listener net.Listener, agent string, beats <-chan time.Time) (err error) {
	defer listener.Close()
	registry, attempts := prometheus.NewRegistry(), prom.NewAttemptCollector()
	client, err := rpcclient.NewAvro(agent, rpcclient.WithName("heartbeat"), rpcclient.WithHooks(attempts.Hooks()))
	if err != nil {
		return err
	}
	p := producer.New(client, producer.Config{})
	registry.MustRegister(attempts, prom.NewClientCollector(client), prom.NewProducerCollector(p))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")

	for err == nil && ctx.Err() == nil {
		select {
		case now := <-beats:
			if err := p.TrySend(event.NewText("alive at "+now.Format(time.RFC3339), nil)); err != nil {
				slog.Warn("heartbeat not sent", "error", err)
			}
		case err = <-failed:
		case <-ctx.Done():
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return errors.Join(err, p.Close(ctx), client.Close(), server.Close())
}
