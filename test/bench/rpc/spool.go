package rpc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

// producerClient makes Append call a producer's Send, so that loadgen can drive the producer.
type producerClient struct {
	rpcclient.RpcClient
	producer *producer.Producer
}

func (c producerClient) Append(ctx context.Context, e event.Event) error {
	return c.producer.Send(ctx, e)
}

// spoolClient is a producer with a spool, in this process.
func spoolClient(ctx context.Context, h *harness.Harness, c workload.Cell, addr string) (measure.Sample, error) {
	h = h.Scope()
	defer h.Close()
	dir, err := h.TempDir()
	if err != nil {
		return measure.Sample{}, err
	}
	avro, err := rpcclient.NewAvro(addr)
	if err != nil {
		return measure.Sample{}, err
	}
	defer avro.Close()
	p, err := producer.Open(avro, producer.Config{SpoolDir: dir})
	if err != nil {
		return measure.Sample{}, err
	}

	load := loadgen.Load{Batch: 1, Callers: c.Callers, Size: c.Size, Headers: c.Headers, Duration: h.Duration}
	result, err := load.Run(ctx, ctx, producerClient{avro, p})
	sent := time.Now()
	closing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := errors.Join(err, p.Close(closing)); err != nil {
		return measure.Sample{}, err
	}
	if result.Errors > 0 {
		return measure.Sample{}, fmt.Errorf("%d sends failed, the first with %w", result.Errors, result.FirstError)
	}
	s := measure.NewSample(int64(p.Stats().Stored), result.Elapsed+time.Since(sent), 0)
	s.P50, s.P99 = float64(result.Latency.Quantile(0.5)), float64(result.Latency.Quantile(0.99))
	return s, measure.CheckCounts(result.Events, s.Events)
}
