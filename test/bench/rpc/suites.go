// Package rpc has the suites that measure a client against a server, over Avro, Thrift, netcat or HTTP.
package rpc

import (
	"slices"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
)

// Transports are the RPC transports that the suites cover.
var Transports = []string{"avro", "thrift"}

// Suites returns the package's suites.
func Suites() []harness.Suite {
	var suites []harness.Suite
	for _, m := range matrices {
		suites = append(suites, harness.Suite{Name: m.name, Run: m.run})
	}
	return append(suites, harness.Suite{Name: "footprint", Run: runFootprint}, harness.Suite{Name: "hung", Run: runHung},
		harness.Suite{Name: "ordered", Run: runOrdered})
}

// Shapes returns the shapes that --shapes can choose from.
func Shapes() []string {
	var shapes []string
	for _, m := range matrices {
		for _, c := range m.cells {
			shapes = append(shapes, c.Shape.String())
		}
	}
	slices.Sort(shapes)
	return slices.Compact(shapes)
}

var (
	javaAgent = harness.JavaAgent
	ourAgent  = harness.MillraceAgent
	listen    = harness.Listener

	javaToJava = contender{"Java → Java", true, javaClient(javaAgent)}
	javaToOurs = contender{"Java → Millrace", true, javaClient(ourAgent)}
	oursToJava = contender{"Millrace → Java", true, pair(ourClient(), javaAgent)}
	oursToOurs = contender{"Millrace → Millrace", false, pair(ourClient(), ourAgent)}
	pairings   = []contender{javaToJava, javaToOurs, oursToJava, oursToOurs}

	textToJava      = contender{"Java", true, pair(textClient, javaAgent)}
	textToOurs      = contender{"Millrace", false, pair(textClient, ourAgent)}
	textAgainstJava = []ratio{{"Millrace ÷ Java", textToOurs, textToJava, rateOf}}

	oursToListen = contender{"Millrace → listen", false, pair(ourClient(), listen)}
	floor        = contender{"Floor", false, prepareFloor}
	ideal        = contender{"Ideal", false, prepareIdeal}

	baselineToAgent  = contender{"Baseline → baseline", false, withBaseline(oursToOurs.prepare)}
	baselineToListen = contender{"Baseline → its listen", false, withBaseline(oursToListen.prepare)}

	failover = contender{"Failover", false, pair(twoHosts(ourClient()), listen)}
	balanced = contender{"Load balancing", false, pair(twoHosts(ourClient("--balance")), listen)}

	javaAppend     = contender{"Java → Java, 1×1", true, withOneAppender(javaToJava.prepare)}
	producerToJava = contender{"Producer → Java", true, pair(ourClient("--producer"), javaAgent)}
	producerToOurs = contender{"Producer → Millrace", false, pair(ourClient("--producer"), ourAgent)}

	javaToFile  = contender{"Java → Java's file channel", true, javaToJava.prepare}
	spoolToJava = contender{"Spool → Java", true, withMemoryChannel(pair(spoolClient, javaAgent))}
	spoolToOurs = contender{"Spool → Millrace", false, withMemoryChannel(pair(spoolClient, ourAgent))}
	spoolToFile = contender{"Spool → Millrace's file channel", false, pair(spoolClient, ourAgent)}

	againstJava = []ratio{
		{"Both ends ÷ Java", oursToOurs, javaToJava, rateOf},
		{"Client alone ÷ Java", oursToJava, javaToJava, rateOf},
		{"Client CPU ÷ Java", oursToJava, javaToJava, cpuOf},
	}
)

const (
	memoryNote = "Both agents run the same file, with a memory channel and a null sink."
	listenNote = "The listen column measures `millrace listen --quiet`: the server alone, with a handler that keeps nothing, so that it reuses its buffers."
)

var matrices = []matrix{
	{
		name: "standard", chart: true, note: memoryNote + " " + listenNote,
		cells:      onEachTransport(standard(1, 1), standard(1, 64), standard(100, 1), standard(100, 8), standard(1000, 2)),
		contenders: append(pairings, baselineToAgent, oursToListen, baselineToListen, floor),
		ratios: append(againstJava, ratio{"Listen ÷ floor", oursToListen, floor, rateOf},
			ratio{"Both ends ÷ baseline", oursToOurs, baselineToAgent, rateOf},
			ratio{"Listen ÷ baseline", oursToListen, baselineToListen, rateOf}),
	},
	{
		name:       "file",
		cells:      via(workload.Route{FileChannel: true}, standard(1, 64), standard(100, 1), standard(100, 8)),
		contenders: []contender{javaToJava, oursToOurs}, ratios: againstJava[:1],
		note: "Both agents run the same file, with a file channel that syncs before each response, and a null sink.",
	},
	{
		name:       "netcat",
		cells:      via(workload.Route{Source: "netcat"}, standard(1, 1), standard(100, 8)),
		contenders: []contender{textToJava, textToOurs}, ratios: textAgainstJava,
		note: memoryNote + " One Go program sends to both, and counts each `OK`. " +
			"At batch 1 it waits for each response, and otherwise it keeps writing, as `nc` does. Lines have no headers.",
	},
	{
		name:       "http",
		cells:      via(workload.Route{Source: "http"}, standard(1, 64), standard(100, 8)),
		contenders: []contender{textToJava, textToOurs}, ratios: textAgainstJava,
		note: memoryNote + " One Go program posts JSON to both, over a persistent connection for each caller.",
	},
	{
		name: "inputs", note: memoryNote,
		cells:      onEachTransport(withInput(20, 3), withInput(64<<10, 3), withInput(200, 0), withInput(200, 30)),
		contenders: []contender{javaToJava, oursToJava, oursToOurs}, ratios: againstJava,
	},
	{
		name: "deflate", note: memoryNote,
		cells: via(workload.Route{Link: flume.Link{Deflate: true}},
			workload.Cell{Shape: workload.Shape{Batch: 100, Callers: 8}, Input: workload.Input{Size: 200, Headers: 3, Text: true}}),
		contenders: pairings, ratios: againstJava,
	},
	{
		name: "tls", note: memoryNote,
		cells:      onEachTransport(via(workload.Route{Link: flume.Link{TLS: true}}, standard(1, 1), standard(100, 8))...),
		contenders: []contender{javaToJava, oursToJava, oursToOurs}, ratios: againstJava,
	},
	{
		name: "delay", note: listenNote,
		cells: onEachTransport(
			delayed(100, 16, time.Millisecond), delayed(1, 1024, time.Millisecond),
			delayed(100, 16, 20*time.Millisecond), delayed(1, 1024, 20*time.Millisecond)),
		contenders: []contender{oursToListen, ideal},
		ratios:     []ratio{{"Millrace ÷ ideal", oursToListen, ideal, rateOf}},
	},
	{
		name: "decorators", note: listenNote,
		cells:      onEachTransport(standard(1, 1), standard(100, 1)),
		contenders: []contender{oursToListen, failover, balanced},
		ratios: []ratio{
			{"Failover ÷ plain", failover, oursToListen, rateOf},
			{"Load balancing ÷ plain", balanced, oursToListen, rateOf},
		},
	},
	{
		name: "producer", note: memoryNote,
		cells:      onEachTransport(standard(100, 1)),
		contenders: []contender{javaAppend, oursToOurs, producerToJava, producerToOurs},
		ratios: []ratio{
			{"Producer ÷ Java's append", producerToOurs, javaAppend, rateOf},
			{"Producer ÷ AppendBatch", producerToOurs, oursToOurs, rateOf},
		},
	},
	{
		name:       "spool",
		cells:      via(workload.Route{FileChannel: true}, standard(1, 1), standard(1, 64)),
		contenders: []contender{javaToFile, spoolToJava, spoolToOurs, spoolToFile},
		ratios: []ratio{
			{"Spool ÷ Java's append", spoolToOurs, javaToFile, rateOf},
			{"With both synced ÷ Java's append", spoolToFile, javaToFile, rateOf},
		},
		note: "Each call sends one event, and returns once that is synced: by Flume's file channel for Java's `append`, " +
			"and by the spool for `Send`. A spool's time runs until the agent has stored its last event. " +
			"The agents have a null sink, and a memory channel unless the column says otherwise.",
	},
}

var standard = workload.Standard

func withInput(size, headers int) workload.Cell {
	c := standard(100, 8)
	c.Size, c.Headers = size, headers
	return c
}

func delayed(batch, callers int, delay time.Duration) workload.Cell {
	c := standard(batch, callers)
	c.Delay = delay
	return c
}

func via(r workload.Route, cells ...workload.Cell) []workload.Cell {
	for i := range cells {
		cells[i].Route = r
	}
	return cells
}

func onEachTransport(cells ...workload.Cell) []workload.Cell {
	all := slices.Concat(cells, cells)
	for i := range cells {
		all[len(cells)+i].Thrift = true
	}
	return all
}
