package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/interop/flume"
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
	flume.Link
	shape
	input
	delay time.Duration // added to each round trip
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

func (c cell) transportTitle() string { return strings.ToUpper(c.Transport()[:1]) + c.Transport()[1:] }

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

// batchSize is the clients' key of that name, which must not split the cell's calls.
func (s shape) batchSize() string { return strconv.Itoa(max(s.batch, defaultBatchSize)) }
