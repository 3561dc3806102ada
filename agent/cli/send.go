package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/millrace/agent/cli/internal/linesend"
	"example.com/millrace/event"
	"example.com/millrace/internal/plural"
)

type sendFlags struct {
	clientFlags
	headers  []string
	json     bool
	retryFor time.Duration
	dir      string // avro-client's --dirname, which takes the place of files
}

func newSend(e *env) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send --to HOST:PORT[,...] [FILE...]",
		Short: "Send each line of files or of standard input as an event",
		Long: `Send each line of the files, or of standard input, as one event, in order.
The exit status is 0 only if an agent has stored every line. Otherwise the last
message says how many it has. SIGINT or SIGTERM stops the reading and waits for
the lines already read; a second signal ends the wait.`,
		Example: `  millrace send --to 127.0.0.1:41414 access.log
  tail -F app.log | millrace send --to a.example.com:41414,b.example.com:41414 --header app=shop
  millrace send --to dns:///flume.example.com:41414 --balance --transport thrift app.log
  millrace send -P client.properties --json events.jsonl`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			headers, err := parseHeaders(f.headers)
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), e, paths, headers)
		},
	}
	flags := cmd.Flags()
	f.declare(flags)
	f.declareRetryFor(flags)
	flags.StringArrayVar(&f.headers, "header", nil, "put a header on every event, as `KEY=VALUE`; may be repeated")
	flags.BoolVar(&f.json, "json", false, "read each line as an event in JSON, as listen --json writes it")
	return cmd
}

func (f *sendFlags) declareRetryFor(flags *pflag.FlagSet) {
	flags.DurationVar(&f.retryFor, "retry-for", 30*time.Second, "give up once lines have waited this long with none stored; 0 allows one try")
}

func parseHeaders(pairs []string) (event.Headers, error) {
	var headers event.Headers
	for _, pair := range pairs {
		key, value, ok := cutPair(pair)
		if !ok {
			return nil, usagef("--header %q: want KEY=VALUE", pair)
		}
		headers.Set(key, value)
	}
	return headers, nil
}

// run adds to its error how far it got.
func (f *sendFlags) run(ctx context.Context, e *env, paths []string, headers event.Headers) error {
	if f.retryFor < 0 {
		return usagef("--retry-for is %v: want 0 or more", f.retryFor)
	}
	client, err := f.newClient(e.log, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	sender := linesend.Sender{Client: client, Headers: headers, JSON: f.json, RetryFor: f.retryFor, Logger: e.log}
	if err := sender.Validate(); err != nil {
		return usageError{err}
	}
	defer e.announceStop(ctx, "stopping once the lines already read are stored; signal again to stop at once")()
	progress, err := f.send(ctx, e, sender, paths)
	if err == nil {
		return nil
	}
	stored := plural.Count(progress.Stored, "line") + " stored"
	if progress.InDoubt > 0 {
		stored += fmt.Sprintf(", and perhaps the next %d", progress.InDoubt)
	}
	return errors.Join(err, errors.New(stored))
}

func (f *sendFlags) send(ctx context.Context, e *env, sender linesend.Sender, paths []string) (linesend.Progress, error) {
	if f.dir != "" {
		return sender.RunDir(ctx, e.abort, f.dir)
	}
	inputs, err := linesend.NewInputs(paths, e.stdin)
	if err != nil {
		return linesend.Progress{}, err
	}
	hide := e.stderr.ShowBytes("sending", inputs.Progress)
	defer hide()
	return sender.Run(ctx, e.abort, inputs)
}
