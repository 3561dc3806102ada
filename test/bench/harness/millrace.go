package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/loopback"
)

// RunMillrace measures millrace bench for d, with extra flags.
func (h *Harness) RunMillrace(ctx context.Context, c workload.Cell, addr string, d time.Duration, extra ...string) (measure.Sample, error) {
	return RunClient(ctx, h.Millrace, slices.Concat([]string{
		"bench", "--json", "--to", addr, "--transport", c.Transport(), "--duration", d.String(),
		"--batch", strconv.Itoa(c.Batch), "--callers", strconv.Itoa(c.Callers),
		"--size", strconv.Itoa(c.Size), "--headers", strconv.Itoa(c.Headers), "--text=" + strconv.FormatBool(c.Text),
		"--set", "batch-size=" + c.BatchSize(),
	}, setFlags(c.Options(h.Keystores)), extra)...)
}

// MillraceAgent is the [ServerStarter] for a new millrace agent.
func MillraceAgent(ctx context.Context, h *Harness, c workload.Cell) (Server, error) {
	a, err := h.StartRoute(ctx, h.MillraceLauncher(), c.Route)
	if err != nil {
		return Server{}, err
	}
	return a.AsServer(ctx, c.Route)
}

// Listener is the [ServerStarter] for millrace listen, which has no channel and reuses its buffers.
func Listener(ctx context.Context, h *Harness, c workload.Cell) (Server, error) {
	args := []string{"listen", "--quiet"}
	if c.TLS {
		args = append(args, setFlags(h.Keystores.ServerKeys)...)
	}
	return StartServer(ctx, nil, h.Millrace, args...)
}

func setFlags(keys map[string]string) []string {
	var flags []string
	for key, value := range keys {
		flags = append(flags, "--set", key+"="+value)
	}
	return flags
}

// A ClientReport is the JSON that millrace bench prints.
type ClientReport struct {
	Events int64   `json:"events"`
	Rate   float64 `json:"events_per_second"`
	P50    float64 `json:"latency_p50_us"`
	P99    float64 `json:"latency_p99_us"`
	Errors int64   `json:"errors"`
}

// RunClient measures a program that prints a [ClientReport].
func RunClient(ctx context.Context, program string, args ...string) (measure.Sample, error) {
	var stdout bytes.Buffer
	cmd, err := measure.Start(ctx, &stdout, program, args...)
	if err != nil {
		return measure.Sample{}, err
	}
	if err := cmd.Wait(50 * time.Millisecond); err != nil {
		return measure.Sample{}, err
	}
	var r ClientReport
	if err := json.Unmarshal(stdout.Bytes(), &r); err != nil {
		return measure.Sample{}, fmt.Errorf("reading the report of %s: %w", program, err)
	}
	if r.Errors > 0 {
		return measure.Sample{}, fmt.Errorf("%d calls failed\n%s", r.Errors, &cmd.Stderr)
	}
	s := cmd.Sample(r.Events)
	s.Rate, s.P50, s.P99 = r.Rate, r.P50*1000, r.P99*1000
	return s, nil
}

var receivedLine = regexp.MustCompile(`received (\d+) event`)

// StartServer starts a program that behaves like millrace listen: its last argument, which
// StartServer adds, is its address, and on SIGTERM it prints a count on standard error.
func StartServer(ctx context.Context, stdout io.Writer, program string, args ...string) (Server, error) {
	addrs, err := loopback.FreeAddrs(1)
	if err != nil {
		return Server{}, err
	}
	cmd, err := measure.Start(ctx, stdout, program, slices.Concat(args, addrs)...)
	if err != nil {
		return Server{}, err
	}
	if err := loopback.Await(ctx, addrs[0]); err != nil {
		return Server{}, errors.Join(err, cmd.Stop())
	}
	return Server{Addr: addrs[0], Finish: func() (measure.Sample, error) {
		if err := cmd.Stop(); err != nil {
			return measure.Sample{}, err
		}
		match := receivedLine.FindStringSubmatch(cmd.Stderr.String())
		if match == nil {
			return measure.Sample{}, fmt.Errorf("%s printed no count\n%s", program, &cmd.Stderr)
		}
		received, err := strconv.ParseInt(match[1], 10, 64)
		return cmd.Sample(received), err
	}}, nil
}
