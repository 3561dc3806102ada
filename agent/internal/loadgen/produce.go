package loadgen

import (
	"context"
	"time"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

const (
	// sendsPerSample spaces the readings of the clock, each of which costs about as much
	// as a Send. It is prime so that the samples do not align with the batches.
	sendsPerSample = 61
	// flushGrace is how long after the end of a run failures are still retried.
	flushGrace = 5 * time.Second
)

// produce sends through a producer, and returns once it is flushed.
func (r *run) produce(abort context.Context, client rpcclient.RpcClient) {
	ctx, giveUp := context.WithCancel(abort)
	defer giveUp()
	p := producer.New(client, producer.Config{Logger: r.Logger, OnError: func(err error) {
		r.fail(err)
		if r.stopped.Load() || time.Since(r.start) > r.Duration+flushGrace {
			giveUp()
		}
	}})
	r.runCallers(func(first int) { r.send(ctx, p, first) })
	if err := p.Close(ctx); err != nil {
		r.fail(err)
	}
	r.result.Events = int64(p.Stats().Stored)
}

func (r *run) send(ctx context.Context, p *producer.Producer, next int) {
	for began := time.Since(r.start); began < r.Duration && !r.stopped.Load() && ctx.Err() == nil; began = time.Since(r.start) {
		for i := range sendsPerSample {
			next++
			if next == len(r.pool) {
				next = 0
			}
			if p.Send(ctx, r.pool[next]) != nil {
				return // Close reports the cause
			}
			if i == 0 {
				r.result.Latency.Record(time.Since(r.start) - began)
			}
		}
	}
}
