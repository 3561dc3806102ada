// Package workload describes the load that the benchmark applies, and generates its events.
package workload

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"example.com/millrace/agent/internal/loadgen"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
)

const (
	// DefaultBatchSize is the client's batch-size in Flume and in Millrace.
	DefaultBatchSize = 100
	// DefaultRequestTimeout is the client's request-timeout in Flume and in Millrace.
	DefaultRequestTimeout = 20 * time.Second
	// SinkBatch is the batch size that the benchmark gives to sinks and to sources that have one.
	SinkBatch = 1000
)

// A Cell is one set of conditions under which contenders are compared: a row of a table.
type Cell struct {
	Route
	Shape
	Input
	Delay time.Duration // added to each round trip
}

// A Route is the source and the channel that an event passes through.
type Route struct {
	flume.Link
	Source      string // a type such as "netcat", in place of the link
	FileChannel bool   // in place of a memory channel
}

// A Shape is the events in a call, where 1 means Append, and the number of callers.
type Shape struct{ Batch, Callers int }

// An Input is the kind of event.
type Input struct {
	Size, Headers int
	Text          bool // bodies compress as log lines do
}

// StandardInput is the event of most suites.
var StandardInput = Input{Size: 200, Headers: 3}

// Standard returns a cell that sends standard events over Avro to a memory channel.
func Standard(batch, callers int) Cell {
	return Cell{Shape: Shape{batch, callers}, Input: StandardInput}
}

// String returns the shape as --shapes takes it.
func (s Shape) String() string { return fmt.Sprintf("%dx%d", s.Batch, s.Callers) }

// ShapeTitle returns the shape as tables show it.
func (s Shape) ShapeTitle() string { return fmt.Sprintf("%d×%d", s.Batch, s.Callers) }

// BatchSize returns a batch-size at which a client does not split the shape's calls.
func (s Shape) BatchSize() string { return strconv.Itoa(max(s.Batch, DefaultBatchSize)) }

var sourceTitles = map[string]string{"avro": "Avro", "thrift": "Thrift", "netcat": "Netcat", "http": "HTTP"}

// SourceTitle returns the type of source as tables show it.
func (r Route) SourceTitle() string { return sourceTitles[cmp.Or(r.Source, r.Transport())] }

// String names what distinguishes the cell within its suite.
func (c Cell) String() string {
	name := c.SourceTitle() + " " + c.ShapeTitle()
	if c.Size != StandardInput.Size {
		name += fmt.Sprintf(", %d-byte body", c.Size)
	}
	if c.Headers != StandardInput.Headers {
		name += fmt.Sprintf(", %d headers", c.Headers)
	}
	if c.Delay > 0 {
		name += fmt.Sprintf(", %d ms", c.Delay.Milliseconds())
	}
	return name
}

// Events returns what millrace bench sends in the cell, so that other clients can send the same.
func (c Cell) Events() []event.Event {
	return loadgen.Load{Batch: c.Batch, Size: c.Size, Headers: c.Headers, Text: c.Text}.Events()
}
