package otel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	sdklog "go.opentelemetry.io/otel/sdk/log"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

// ExporterOptions configure an [Exporter].
type ExporterOptions struct {
	// HeaderAttrs names the attributes to copy into headers of the same name, such
	// as service.name. A record's attribute wins over its resource's.
	HeaderAttrs []string
}

// An Exporter makes an event of each log record, and gives it to a producer, which
// batches and retries. It is safe for concurrent use.
//
// The body is a JSON object with the record's time, level, severity_number, body,
// event_name, attributes, trace_id, span_id, resource and scope, less those that it
// lacks. The headers are timestamp and level, as package sloghandler sets them, and
// traceparent.
type Exporter struct {
	producer    *producer.Producer
	headerAttrs []string
	isShutDown  atomic.Bool
}

var _ sdklog.Exporter = (*Exporter)(nil)

// NewExporter returns an exporter that sends through p. opts may be nil. Shut down
// the logger provider first, and then close the producer.
//
// Put it behind [sdklog.NewBatchProcessor]. A simple processor would make the log
// call itself wait while the producer is full.
func NewExporter(p *producer.Producer, opts *ExporterOptions) *Exporter {
	x := &Exporter{producer: p}
	if opts != nil {
		x.headerAttrs = slices.Clone(opts.HeaderAttrs)
	}
	return x
}

// Export gives the records to the producer, and waits only while that is full. A
// record that it refuses does not stop the others. The error counts those, and wraps
// the first cause.
func (x *Exporter) Export(ctx context.Context, records []sdklog.Record) error {
	if x.isShutDown.Load() {
		return sdklog.ErrExporterShutdown
	}
	var (
		encoder = recordEncoder{headerAttrs: x.headerAttrs}
		refused int
		cause   error
	)
	for i := range records {
		e := encoder.encode(&records[i])
		if err := x.send(ctx, e); err != nil {
			refused++
			cause = cmp.Or(cause, err)
		}
	}
	if refused > 0 {
		return fmt.Errorf("otel: %d of %d log records were not sent to Flume: %w", refused, len(records), cause)
	}
	return nil
}

// send waits only for space. With a spool, Send alone would wait for a sync each time.
func (x *Exporter) send(ctx context.Context, e event.Event) error {
	if err := x.producer.TrySend(e); !errors.Is(err, producer.ErrFull) {
		return err
	}
	return x.producer.Send(ctx, e)
}

// ForceFlush waits until the records so far are stored by an agent, or in the
// producer's spool.
func (x *Exporter) ForceFlush(ctx context.Context) error {
	if x.isShutDown.Load() {
		return nil
	}
	return x.producer.Sync(ctx)
}

// Shutdown refuses further records, and waits as ForceFlush does. The producer stays
// open, and keeps what it has not delivered.
func (x *Exporter) Shutdown(ctx context.Context) error {
	wasShutDown := x.isShutDown.Swap(true)
	if wasShutDown {
		return nil
	}
	return x.producer.Sync(ctx)
}
