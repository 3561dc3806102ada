package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

var (
	javaToFile  = contender{name: "Java → Java's file channel", java: true, prepare: javaToJava.prepare}
	spoolToJava = contender{name: "Spool → Java", java: true, prepare: toMemory(pairing(spooledClient, javaServer))}
	spoolToOurs = contender{name: "Spool → Millrace", prepare: toMemory(pairing(spooledClient, ourAgent))}
	spoolToFile = contender{name: "Spool → Millrace's file channel", prepare: pairing(spooledClient, ourAgent)}

	spoolSuite = suite{
		name: "spool", run: compare,
		cells:      along(route{file: true}, standard(1, 1), standard(1, 64)),
		contenders: []contender{javaToFile, spoolToJava, spoolToOurs, spoolToFile},
		ratios: []ratio{
			{"Spool ÷ Java's append", spoolToOurs, javaToFile, rateOf},
			{"With both synced ÷ Java's append", spoolToFile, javaToFile, rateOf},
		},
		note: "Each call sends one event, and returns once that is synced: by Flume's file channel for Java's `append`, " +
			"and by the spool for `Send`. A spool's time runs until the agent has stored its last event. " +
			"The agents have a null sink, and a memory channel unless the column says otherwise.",
	}
)

// toMemory gives a contender's agent a memory channel, whatever the cell's.
func toMemory(prepare preparer) preparer {
	return func(ctx context.Context, l *lab, c cell) (trial, error) {
		c.file = false
		return prepare(ctx, l, c)
	}
}

// A spooled client's Append is a producer's Send.
type spooled struct {
	rpcclient.RpcClient
	producer *producer.Producer
}

func (s spooled) Append(ctx context.Context, e event.Event) error { return s.producer.Send(ctx, e) }

// spooledClient is a producer with a spool, in this process.
func spooledClient(_ context.Context, l *lab, c cell) ([]client, error) {
	return []client{func(ctx context.Context, addr string) (sample, error) { return l.runSpooled(ctx, c, addr) }}, nil
}

func (l *lab) runSpooled(ctx context.Context, c cell, addr string) (sample, error) {
	dir, err := os.MkdirTemp(l.dir, "spool-")
	if err != nil {
		return sample{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // only scratch files
	client, err := rpcclient.NewAvro(addr)
	if err != nil {
		return sample{}, err
	}
	defer client.Close()
	p, err := producer.Open(client, producer.Config{SpoolDir: dir})
	if err != nil {
		return sample{}, err
	}

	load := loadgen.Load{Batch: 1, Callers: c.callers, Size: c.size, Headers: c.headers, Duration: l.duration}
	result, err := load.Run(ctx, ctx, spooled{client, p})
	sent := time.Now()
	closing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := errors.Join(err, p.Close(closing)); err != nil {
		return sample{}, err
	}
	elapsed, delivered := result.Elapsed+time.Since(sent), int64(p.Stats().Stored)
	if result.Errors > 0 {
		return sample{}, fmt.Errorf("%d sends failed, the first with %w", result.Errors, result.FirstError)
	}
	return sample{
		acknowledged: delivered, rate: float64(delivered) / elapsed.Seconds(),
		p50: microseconds(result.Latency.Quantile(0.5)), p99: microseconds(result.Latency.Quantile(0.99)),
	}, checkCounts(result.Events, delivered)
}
