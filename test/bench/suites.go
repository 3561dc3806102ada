package main

import (
	"context"
	"time"

	"example.com/millrace/agent/test/internal/flume"
)

// A suite is one section of the results.
type suite struct {
	name       string
	run        func(context.Context, *lab, suite) (output, error)
	cells      []cell
	contenders []contender
	ratios     []ratio
	chart      bool
	note       string // follows the tables
}

// A ratio is a column that divides one contender's figure by another's.
type ratio struct {
	title    string
	of, over contender
	figure   func(sample) float64
}

var (
	javaToJava = contender{name: "Java → Java", java: true, prepare: pairing(javaClient, javaServer)}
	javaToOurs = contender{name: "Java → Millrace", java: true, prepare: pairing(javaClient, ourAgent)}
	oursToJava = contender{name: "Millrace → Java", java: true, prepare: pairing(ourClient(), javaServer)}
	oursToOurs = contender{name: "Millrace → Millrace", prepare: pairing(ourClient(), ourAgent)}
	pairings   = []contender{javaToJava, javaToOurs, oursToJava, oursToOurs}

	textToJava      = contender{name: "Java", java: true, prepare: pairing(textClient, javaServer)}
	textToOurs      = contender{name: "Millrace", prepare: pairing(textClient, ourAgent)}
	textAgainstJava = []ratio{{"Millrace ÷ Java", textToOurs, textToJava, rateOf}}

	oursToListener = contender{name: "Millrace → listen", prepare: pairing(ourClient(), ourListener)}
	floor          = contender{name: "Floor", prepare: prepareFloor}
	ideal          = contender{name: "Ideal", prepare: prepareIdeal}

	failover = contender{name: "Failover", prepare: pairing(twoHosts(ourClient()), ourListener)}
	balanced = contender{name: "Load balancing", prepare: pairing(twoHosts(ourClient("--balance")), ourListener)}

	javaAppend     = contender{name: "Java → Java, 1×1", java: true, prepare: inShape(shape{1, 1}, javaToJava)}
	producerToJava = contender{name: "Producer → Java", java: true, prepare: pairing(ourClient("--producer"), javaServer)}
	producerToOurs = contender{name: "Producer → Millrace", prepare: pairing(ourClient("--producer"), ourAgent)}

	againstJava = []ratio{
		{"Both ends ÷ Java", oursToOurs, javaToJava, rateOf},
		{"Client alone ÷ Java", oursToJava, javaToJava, rateOf},
		{"Client CPU ÷ Java", oursToJava, javaToJava, cpuOf},
	}
)

const (
	memoryNote = "Both agents run the same file, with a memory channel and a null sink."
	listenNote = "Listen is `millrace listen --quiet`: the server alone, with a handler that keeps nothing, so that it reuses its buffers."
)

var suites = []suite{
	{
		name: "standard", run: compare, chart: true,
		cells:      onEachTransport(standard(1, 1), standard(1, 64), standard(100, 1), standard(100, 8), standard(1000, 2)),
		contenders: append(pairings, oursToListener, floor),
		ratios:     append(againstJava, ratio{"Listen ÷ floor", oursToListener, floor, rateOf}),
		note:       memoryNote + " " + listenNote,
	},
	{
		name: "file", run: compare,
		cells:      along(route{file: true}, standard(1, 64), standard(100, 1), standard(100, 8)),
		contenders: []contender{javaToJava, oursToOurs}, ratios: againstJava[:1],
		note: "Both agents run the same file, with a file channel that syncs before each answer, and a null sink.",
	},
	{
		name: "netcat", run: compare,
		cells:      along(route{source: "netcat"}, standard(1, 1), standard(100, 8)),
		contenders: []contender{textToJava, textToOurs}, ratios: textAgainstJava,
		note: memoryNote + " One Go program sends to both, and counts each `OK`. " +
			"At batch 1 it waits for each answer, and otherwise it writes ahead, as `nc` does. Lines have no headers.",
	},
	{
		name: "http", run: compare,
		cells:      along(route{source: "http"}, standard(1, 64), standard(100, 8)),
		contenders: []contender{textToJava, textToOurs}, ratios: textAgainstJava,
		note: memoryNote + " One Go program posts JSON to both, over a lasting connection for each caller.",
	},
	{
		name: "footprint", run: compareFootprint,
		cells:      []cell{standard(100, 8)},
		contenders: []contender{javaFootprint, ourFootprint},
	},
	{
		name: "collect", run: compareCollect,
		cells: []cell{
			{route: route{source: "taildir"}, shape: shape{sinkBatch, 1}},
			{route: route{source: "spooldir"}, shape: shape{sinkBatch, 1}},
			{route: route{source: "syslogtcp"}, shape: shape{sinkBatch, syslogSenders}},
			{route: route{source: "multiport_syslogtcp"}, shape: shape{sinkBatch, syslogSenders}},
		},
		contenders: []contender{javaCollects, oursCollects},
	},
	{
		name: "hdfs", run: compareHDFS,
		cells: []cell{{shape: shape{sinkBatch, 2}, input: input{size: 200, headers: 2, text: true}}},
	},
	{
		name: "inputs", run: compare,
		cells: onEachTransport(
			cell{shape: shape{100, 8}, input: input{size: 20, headers: 3}},
			cell{shape: shape{100, 8}, input: input{size: 64 << 10, headers: 3}},
			cell{shape: shape{100, 8}, input: input{size: 200, headers: 0}},
			cell{shape: shape{100, 8}, input: input{size: 200, headers: 30}}),
		contenders: []contender{javaToJava, oursToJava, oursToOurs}, ratios: againstJava, note: memoryNote,
	},
	{
		name: "deflate", run: compare,
		cells: []cell{{
			route: route{Link: flume.Link{Deflate: true}}, shape: shape{100, 8}, input: input{size: 200, headers: 3, text: true},
		}},
		contenders: pairings, ratios: againstJava, note: memoryNote,
	},
	{
		name: "tls", run: compare,
		cells:      onEachTransport(along(route{Link: flume.Link{TLS: true}}, standard(1, 1), standard(100, 8))...),
		contenders: []contender{javaToJava, oursToJava, oursToOurs}, ratios: againstJava, note: memoryNote,
	},
	{
		name: "delay", run: compare,
		cells: onEachTransport(
			cell{shape: shape{100, 16}, input: standardInput, delay: time.Millisecond},
			cell{shape: shape{1, 1024}, input: standardInput, delay: time.Millisecond},
			cell{shape: shape{100, 16}, input: standardInput, delay: 20 * time.Millisecond},
			cell{shape: shape{1, 1024}, input: standardInput, delay: 20 * time.Millisecond}),
		contenders: []contender{oursToListener, ideal},
		ratios:     []ratio{{"Millrace ÷ ideal", oursToListener, ideal, rateOf}},
		note:       listenNote,
	},
	{
		name: "decorators", run: compare,
		cells:      onEachTransport(standard(1, 1), standard(100, 1)),
		contenders: []contender{oursToListener, failover, balanced}, note: listenNote,
		ratios: []ratio{
			{"Failover ÷ plain", failover, oursToListener, rateOf},
			{"Load balancing ÷ plain", balanced, oursToListener, rateOf},
		},
	},
	{
		name: "producer", run: compare,
		cells:      onEachTransport(standard(100, 1)),
		contenders: []contender{javaAppend, oursToOurs, producerToJava, producerToOurs}, note: memoryNote,
		ratios: []ratio{
			{"Producer ÷ Java's append", producerToOurs, javaAppend, rateOf},
			{"Producer ÷ AppendBatch", producerToOurs, oursToOurs, rateOf},
		},
	},
	spoolSuite,
	componentsSuite,
	kafkaSuite,
	commandsSuite,
	scaleSuite,
	{
		name: "hung", run: compareHung,
		cells: []cell{standard(1, 64)}, // Java balances only Avro
	},
}

func standard(batch, callers int) cell {
	return cell{shape: shape{batch, callers}, input: standardInput}
}

func along(r route, cells ...cell) []cell {
	for i := range cells {
		cells[i].route = r
	}
	return cells
}

func onEachTransport(cells ...cell) []cell {
	var all []cell
	for _, thrift := range []bool{false, true} {
		for _, c := range cells {
			c.Thrift = thrift
			all = append(all, c)
		}
	}
	return all
}

// inShape runs a contender in one shape, whatever the cell's.
func inShape(s shape, who contender) preparer {
	return func(ctx context.Context, l *lab, c cell) (trial, error) {
		c.shape = s
		return who.prepare(ctx, l, c)
	}
}
