package main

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
	// Flume's defaults, which are Millrace's too.
	defaultBatchSize      = 100
	defaultMaxConnections = 5
	defaultRequestTimeout = 20 * time.Second
)

var transports = []string{"avro", "thrift"}

// A cell is one set of conditions, under which contenders are compared.
type cell struct {
	route
	shape
	input
	delay time.Duration // added to each round trip
}

// A route is an event's way into an agent and through it.
type route struct {
	flume.Link
	source string // a type such as "netcat", in place of the link
	file   bool   // the file channel, in place of memory
}

// A shape is the size of a call, where 1 means Append, and the number of callers.
type shape struct{ batch, callers int }

// An input is the kind of event.
type input struct {
	size, headers int
	text          bool
}

var standardInput = input{size: 200, headers: 3}

func (s shape) String() string { return fmt.Sprintf("%dx%d", s.batch, s.callers) }

func (r route) transportTitle() string { return sourceTitles[cmp.Or(r.source, r.Transport())] }

var sourceTitles = map[string]string{
	"avro": "Avro", "thrift": "Thrift", "netcat": "Netcat", "http": "HTTP",
	"taildir": "TAILDIR to file_roll", "spooldir": "spooldir to file_roll",
	"syslogtcp": "syslogtcp to null", "multiport_syslogtcp": "multiport_syslogtcp to null",
}

func (s shape) shapeTitle() string { return fmt.Sprintf("%d×%d", s.batch, s.callers) }

// String names what sets the cell apart within its suite.
func (c cell) String() string {
	name := c.transportTitle() + " " + c.shapeTitle()
	if c.size != standardInput.size {
		name += fmt.Sprintf(", %d-byte body", c.size)
	}
	if c.headers != standardInput.headers {
		name += fmt.Sprintf(", %d headers", c.headers)
	}
	if c.delay > 0 {
		name += fmt.Sprintf(", %d ms", c.delay.Milliseconds())
	}
	return name
}

// events returns what millrace bench sends in the cell, so that the other clients send the very same.
func (c cell) events() []event.Event {
	return loadgen.Load{Batch: c.batch, Size: c.size, Headers: c.headers, Text: c.text}.Events()
}

// batchSize is the clients' key of that name, which must not split the cell's calls.
func (s shape) batchSize() string { return strconv.Itoa(max(s.batch, defaultBatchSize)) }
