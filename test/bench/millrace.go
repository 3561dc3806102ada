package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

// ourClient is millrace bench, with extra flags.
func ourClient(extra ...string) clientKind {
	return func(_ context.Context, l *lab, c cell) ([]client, error) {
		return []client{func(ctx context.Context, addr string) (sample, error) {
			return l.runMillrace(ctx, c, addr, l.duration, extra...)
		}}, nil
	}
}

// twoHosts gives a client its server under two names, so that only the client differs from a plain one.
func twoHosts(clients clientKind) clientKind {
	return func(ctx context.Context, l *lab, c cell) ([]client, error) {
		ways, err := clients(ctx, l, c)
		for i, send := range ways {
			ways[i] = func(ctx context.Context, addr string) (sample, error) {
				return send(ctx, addr+","+strings.Replace(addr, "127.0.0.1", "localhost", 1))
			}
		}
		return ways, err
	}
}

func (l *lab) runMillrace(ctx context.Context, c cell, addr string, d time.Duration, extra ...string) (sample, error) {
	return runClient(ctx, string(l.millrace), slices.Concat([]string{
		"bench", "--json", "--to", addr, "--transport", c.Transport(), "--duration", d.String(),
		"--batch", strconv.Itoa(c.batch), "--callers", strconv.Itoa(c.callers),
		"--size", strconv.Itoa(c.size), "--headers", strconv.Itoa(c.headers), "--text=" + strconv.FormatBool(c.text),
		"--set", "batch-size=" + c.batchSize(),
	}, setFlags(c.Options(l.stores)), extra)...)
}

// ourAgent is millrace agent, started afresh for each measurement.
func ourAgent(ctx context.Context, l *lab, c cell) (server, error) {
	conf, err := l.writeConf(c.route)
	if err != nil {
		return server{}, err
	}
	agent, err := launchOurs(l, conf)
	if err != nil {
		return server{}, err
	}
	srv := server{addr: conf.Addr(flowName), finish: func() (int64, float64, error) {
		defer discard(agent, conf)
		memory := peakMemory(agent.PID())
		received, err := stored(ctx, agent, c.route)
		return received, memory, err
	}}
	if err := flume.AwaitListening(ctx, srv.addr); err != nil {
		defer discard(agent, conf)
		return server{}, fmt.Errorf("%w\n%s", err, agent.Log())
	}
	return srv, nil
}

func launchOurs(l *lab, conf *flume.Conf) (agent, error) {
	return l.millrace.Launch(conf.Path, agentproc.Monitored()...)
}

// ourListener is millrace listen. It has no channel, and decodes each call into the memory of the last.
func ourListener(ctx context.Context, l *lab, c cell) (server, error) {
	args := []string{"listen", "--quiet", anyPort}
	if c.TLS {
		args = append(args, setFlags(l.stores.ServerKeys)...)
	}
	return startServer(ctx, string(l.millrace), args...)
}

func setFlags(keys map[string]string) []string {
	var flags []string
	for key, value := range keys {
		flags = append(flags, "--set", key+"="+value)
	}
	return flags
}

// A report is what millrace bench prints, and the floor's client too.
type report struct {
	Events int64   `json:"events"`
	Rate   float64 `json:"events_per_second"`
	P50    float64 `json:"latency_p50_us"`
	P99    float64 `json:"latency_p99_us"`
	Errors int64   `json:"errors"`
}

// runClient runs a process that prints a report. Its CPU time includes its start-up.
func runClient(ctx context.Context, program string, args ...string) (sample, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	memory, err := waitWatchingMemory(cmd)
	var r report
	if err == nil {
		err = json.Unmarshal(stdout.Bytes(), &r)
	}
	if err == nil && r.Errors > 0 {
		err = fmt.Errorf("%d calls failed", r.Errors)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return sample{
		acknowledged: r.Events, rate: r.Rate, p50: r.P50, p99: r.P99,
		cpu: float64(cpu) / float64(r.Events), clientMemory: memory,
	}, nil
}

func waitWatchingMemory(cmd *exec.Cmd) (peak float64, err error) {
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return peak, err
		case <-tick:
			peak = max(peak, peakMemory(cmd.Process.Pid))
		}
	}
}

const anyPort = "127.0.0.1:0"

var (
	listeningLine = regexp.MustCompile(`listening on (\S+)`)
	receivedLine  = regexp.MustCompile(`received (\d+) event`)
)

// startServer runs a process that reports on standard error as millrace listen does.
func startServer(ctx context.Context, program string, args ...string) (server, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	pipe, err := cmd.StderrPipe()
	if err != nil {
		return server{}, err
	}
	if err := cmd.Start(); err != nil {
		return server{}, err
	}
	stderr, text := bufio.NewReader(pipe), ""
	for !listeningLine.MatchString(text) {
		line, err := stderr.ReadString('\n')
		if text += line; err != nil {
			return server{}, fmt.Errorf("%s did not listen: %w\n%s", cmd, errors.Join(err, cmd.Wait()), text)
		}
	}
	rest := make(chan []byte, 1)
	go func() { // reads as it comes, or a server with much to log would block
		text, _ := io.ReadAll(stderr) // a cut-off text lacks the count, which is reported
		rest <- text
	}()

	finish := func() (int64, float64, error) {
		memory := peakMemory(cmd.Process.Pid)
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			_ = cmd.Process.Kill() // Wait tells why
		}
		text := <-rest
		if err := cmd.Wait(); err != nil {
			return 0, 0, fmt.Errorf("%s: %w\n%s", cmd, err, text)
		}
		match := receivedLine.FindSubmatch(text)
		if match == nil {
			return 0, 0, fmt.Errorf("%s printed no count\n%s", cmd, text)
		}
		received, err := strconv.ParseInt(string(match[1]), 10, 64)
		return received, memory, err
	}
	return server{addr: listeningLine.FindStringSubmatch(text)[1], finish: finish}, nil
}
