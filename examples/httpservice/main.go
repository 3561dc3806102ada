// Httpservice is a web service that sends its logs to Flume, and loses none of
// them when it is told to stop.
//
//	millrace listen &
//	go run ./examples/httpservice &
//	curl 'http://127.0.0.1:8080/hello?name=Ada'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/sloghandler"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve HTTP on")
	agent := flag.String("agent", "127.0.0.1:41414", "address of the agent's Avro source")
	grace := flag.Duration("grace", 4*time.Second, "time at shutdown for requests, and then again for logs")
	flag.Parse()

	listener, err := net.Listen("tcp", *listen)
	if err == nil {
		err = run(listener, *agent, *grace, os.Stderr)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "httpservice:", err)
		os.Exit(1)
	}
}

// run serves until SIGTERM or an interrupt. It then stops the parts in the order
// in which logs pass through them: the server, the producer, the client.
func run(listener net.Listener, agent string, grace time.Duration, stderr io.Writer) error {
	defer listener.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once

	client, err := rpcclient.NewAvro(agent)
	if err != nil {
		return err
	}
	p := producer.New(client, producer.Config{})
	slog.SetDefault(slog.New(sloghandler.New(p, &sloghandler.Options{
		HeaderAttrs: []string{"service"},
		Fallback:    slog.NewJSONHandler(stderr, nil),
	})).With("service", "greeter"))

	fmt.Fprintf(stderr, "serving http://%s/hello, with logs going to %s\n", listener.Addr(), agent)
	err = serve(ctx, listener, grace)
	return errors.Join(err, closeProducer(p, grace, stderr), client.Close())
}

func serve(ctx context.Context, listener net.Listener, grace time.Duration) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", hello)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	slog.Info("started", "address", listener.Addr().String())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	err := server.Shutdown(ctx)
	slog.Info("stopped")
	return err
}

func hello(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("name")
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	fmt.Fprintln(w, "Hello,", name)
	slog.InfoContext(r.Context(), "greeted", "name", name, "remote", r.RemoteAddr)
}

// closeProducer delivers the last logs, and prints those that no agent took.
func closeProducer(p *producer.Producer, grace time.Duration, stderr io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	err := p.Close(ctx)
	var unsent *producer.UnsentError
	if errors.As(err, &unsent) {
		for _, e := range unsent.Events {
			fmt.Fprintf(stderr, "%s\n", e.Body)
		}
	}
	return err
}
