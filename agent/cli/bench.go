package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/config"
	"example.com/millrace/internal/plural"
	"example.com/millrace/rpcclient"
)

type benchFlags struct {
	clientFlags
	load loadgen.Load
	json bool
}

func newBench(e *env) *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench --to HOST:PORT",
		Short: "Measure how many events an agent takes",
		Long: `Send synthetic events as fast as an agent takes them, and report the rate and the
latency of a call. The agent stores them like any others, so use one whose
output you can throw away. The exit status is 1 if any call failed.`,
		Example: `  millrace bench --to 127.0.0.1:41414
  millrace bench --to 127.0.0.1:41414 --batch 1 --callers 64 --transport thrift
  millrace bench --to 127.0.0.1:41414 --text --set compression-type=deflate --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), e) },
	}
	flags := cmd.Flags()
	f.declare(flags)
	flags.IntVar(&f.load.Batch, "batch", 100, "events in a call; 1 calls Append, and any other also sets batch-size")
	flags.IntVar(&f.load.Callers, "callers", 1, "goroutines that call at once")
	flags.IntVar(&f.load.Size, "size", 200, "bytes in a body")
	flags.IntVar(&f.load.Headers, "headers", 3, "short headers on an event")
	flags.BoolVar(&f.load.Text, "text", false, "make the bodies like log lines, rather than random letters")
	flags.DurationVar(&f.load.Duration, "duration", 10*time.Second, "how long to start calls for")
	flags.BoolVar(&f.load.Producer, "producer", false, "send each event through a producer, and flush it within the measured time")
	flags.BoolVar(&f.json, "json", false, "print the result as one JSON object")
	return cmd
}

func (f *benchFlags) run(ctx context.Context, e *env) error {
	implied := config.Properties{}
	if f.load.Batch > 1 {
		implied[rpcclient.KeyBatchSize] = strconv.Itoa(f.load.Batch)
	}
	client, err := f.newClient(e.log, implied)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := f.load.Validate(rpcclient.MaxEventSize(client)); err != nil {
		return usageError{err}
	}

	f.load.Logger = e.log
	result, err := f.load.Run(ctx, e.abort, client)
	if err != nil {
		return err
	}
	if err := f.print(e.stdout, result); err != nil {
		return err
	}
	if result.Errors > 0 {
		return fmt.Errorf("%s failed; first error: %w", plural.Count(result.Errors, "call"), result.FirstError)
	}
	return nil
}

func (f *benchFlags) print(w io.Writer, r *loadgen.Result) error {
	seconds := r.Elapsed.Seconds()
	rate := float64(r.Events) / seconds
	micros := func(quantile float64) float64 {
		return float64(r.Latency.Quantile(quantile)) / float64(time.Microsecond)
	}
	if f.json {
		return json.NewEncoder(w).Encode(struct {
			Events    int64   `json:"events"`
			Seconds   float64 `json:"seconds"`
			EventRate float64 `json:"events_per_second"`
			ByteRate  float64 `json:"body_bytes_per_second"`
			P50       float64 `json:"latency_p50_us"`
			P90       float64 `json:"latency_p90_us"`
			P99       float64 `json:"latency_p99_us"`
			P999      float64 `json:"latency_p999_us"`
			Max       float64 `json:"latency_max_us"`
			Errors    int64   `json:"errors"`
		}{r.Events, seconds, rate, rate * float64(f.load.Size), micros(0.5), micros(0.9), micros(0.99), micros(0.999), micros(1), r.Errors})
	}
	_, err := fmt.Fprintf(w, `events   %d in %.2f s
rate     %.0f events/s, %.1f MB/s of bodies
latency  p50 %.1f µs, p90 %.1f µs, p99 %.1f µs, p99.9 %.1f µs, max %.1f µs
errors   %d
`, r.Events, seconds, rate, rate*float64(f.load.Size)/1e6, micros(0.5), micros(0.9), micros(0.99), micros(0.999), micros(1), r.Errors)
	return err
}
