package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/cli/internal/eventprint"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/event"
	"example.com/millrace/internal/plural"
	"example.com/millrace/rpcserver"
)

const defaultListenAddress = "127.0.0.1:41414"

type listenFlags struct {
	propertyFlags
	json, quiet bool
}

func newListen(e *env) *cobra.Command {
	var f listenFlags
	cmd := &cobra.Command{
		Use:   "listen [HOST:PORT]",
		Short: "Receive events and print them",
		Long: `Receive events over Avro or Thrift, on ` + defaultListenAddress + ` by default, and write
each body and a newline to standard output before responding OK. On a terminal,
control characters are escaped. SIGINT or SIGTERM ends it cleanly.`,
		Example: `  millrace listen
  millrace listen --json :41414 > events.jsonl
  millrace listen --quiet 127.0.0.1:0
  millrace listen --set ssl=true --set keystore=server.pem`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.run(cmd.Context(), e, append(args, defaultListenAddress)[0])
		},
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "write each event as a line of JSON, with its headers")
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "decode and count the events, and write nothing")
	f.declare(cmd.Flags(), "TLS")
	return cmd
}

func (f *listenFlags) run(ctx context.Context, e *env, address string) error {
	if f.json && f.quiet {
		return usagef("give --json or --quiet, not both")
	}
	if _, port, _ := net.SplitHostPort(address); !isPort(port) {
		return usagef("cannot listen on %q: want HOST:PORT, or :PORT for every interface", address)
	}
	props, err := f.load(e.log, nil)
	if err != nil {
		return err
	}
	tlsConfig, err := rpcserver.LoadTLSConfig(props.values, props.logger(e.log))
	if err != nil {
		return props.explain(err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer ignoreSIGPIPE()()
	defer e.announceStop(ctx, "stopping once the calls in flight are written; signal again to stop at once")()

	var format eventprint.Format
	if f.json {
		format = eventprint.JSON
	} else if console.IsTerminal(e.stdout) {
		format = eventprint.Escaped
	}
	printer := eventprint.New(e.stdout, format)
	server := &rpcserver.Server{Handler: printer, TLSConfig: tlsConfig, Logger: e.log, ReuseEvents: true}
	server.Limits.BatchEvents = rpcserver.DefaultBatchEvents
	if f.quiet {
		server.Handler = rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil })
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if serveErr := server.Serve(listener); !errors.Is(serveErr, rpcserver.ErrServerClosed) {
			err = serveErr
		}
	}()
	fmt.Fprintf(e.stderr, "listening on %s\n", listener.Addr())

	select {
	case <-ctx.Done():
	case <-printer.Failed():
	case <-served:
	}
	aborted := server.Shutdown(e.abort) != nil
	<-served
	if aborted {
		err = errors.New("stopped with calls still in flight")
	}
	fmt.Fprintf(e.stderr, "received %s\n", plural.Count(server.Stats().Events, "event"))
	return errors.Join(err, printer.Err())
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}
