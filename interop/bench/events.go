package main

import (
	"context"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/loadgen"
	"example.com/millrace/rpcclient"
)

// events returns what millrace bench sends in the cell, so that Java sends the very same.
func (c cell) events(ctx context.Context) ([]event.Event, error) {
	recording, stop := context.WithCancel(ctx)
	defer stop()
	r := &recorder{stop: stop}
	load := loadgen.Load{
		Batch:   max(c.batch, 2), // a recorder takes only batches
		Callers: 1, Size: c.size, Headers: c.headers, Text: c.text, Duration: time.Second,
	}
	_, err := load.Run(recording, ctx, r)
	return r.events, err
}

// A recorder is a client that keeps its batches, until the first comes round again.
type recorder struct {
	rpcclient.RpcClient
	stop   func()
	first  *event.Event
	done   bool
	events []event.Event
}

func (r *recorder) AppendBatch(_ context.Context, batch []event.Event) error {
	if r.done = r.done || r.first == &batch[0]; r.done {
		r.stop()
		return nil
	}
	if r.first == nil {
		r.first = &batch[0]
	}
	r.events = append(r.events, batch...)
	return nil
}
