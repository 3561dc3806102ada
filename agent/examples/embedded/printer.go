package main

import (
	"context"
	"fmt"
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// printer is a sink that prints a line for each event.
type printer struct {
	out       io.Writer
	batchSize int
}

func (p *printer) Keys() []config.Key {
	return []config.Key{config.Int(&p.batchSize, "batchSize", "Most events printed at once.").Default(100).Min(1)}
}

func (p *printer) BatchSize() int              { return p.batchSize }
func (p *printer) Open(context.Context) error  { return nil }
func (p *printer) Close(context.Context) error { return nil }

// Write needs no retries: after an error the agent retries the batch.
func (p *printer) Write(_ context.Context, batch *component.Batch) error {
	var lines []byte
	for _, e := range batch.Events {
		lines = fmt.Appendf(lines, "%q %q\n", e.Body, e.Headers.Map())
	}
	_, err := p.out.Write(lines)
	return err
}
