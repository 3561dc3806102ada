package main

import (
	"context"
	"time"

	"example.com/millrace/interop/flume"
)

// A suite is one section of the results.
type suite struct {
	name       string
	run        func(context.Context, *lab, suite) (output, error)
	cells      []cell
	contenders []contender
	ratios     []ratio
	chart      bool
}

// A ratio is a column that divides one contender's figure by another's.
type ratio struct {
	title    string
	of, over contender
	figure   func(sample) float64
}

var (
	javaToJava = contender{name: "Java → Java", java: true, prepare: pairing(javaClient, javaServer)}
	javaToOurs = contender{name: "Java → Millrace", java: true, prepare: pairing(javaClient, ourServer)}
	oursToJava = contender{name: "Millrace → Java", java: true, prepare: pairing(ourClient(), javaServer)}
	oursToOurs = contender{name: "Millrace → Millrace", prepare: pairing(ourClient(), ourServer)}
	pairings   = []contender{javaToJava, javaToOurs, oursToJava, oursToOurs}

	floor = contender{name: "Floor", prepare: prepareFloor}
	ideal = contender{name: "Ideal", prepare: prepareIdeal}

	failover = contender{name: "Failover", prepare: pairing(twoHosts(ourClient()), ourServer)}
	balanced = contender{name: "Load balancing", prepare: pairing(twoHosts(ourClient("--balance")), ourServer)}

	javaAppend     = contender{name: "Java → Java, 1×1", java: true, prepare: inShape(shape{1, 1}, javaToJava)}
	producerToJava = contender{name: "Producer → Java", java: true, prepare: pairing(ourClient("--producer"), javaServer)}
	producerToOurs = contender{name: "Producer → Millrace", prepare: pairing(ourClient("--producer"), ourServer)}

	againstJava = []ratio{
		{"Both ends ÷ Java", oursToOurs, javaToJava, rateOf},
		{"Client alone ÷ Java", oursToJava, javaToJava, rateOf},
		{"Client CPU ÷ Java", oursToJava, javaToJava, cpuOf},
	}
)

var suites = []suite{
	{
		name: "standard", run: compare, chart: true,
		cells:      onEachTransport(standard(1, 1), standard(1, 64), standard(100, 1), standard(100, 8), standard(1000, 2)),
		contenders: append(pairings, floor),
		ratios:     append(againstJava, ratio{"Both ends ÷ floor", oursToOurs, floor, rateOf}),
	},
	{
		name: "inputs", run: compare,
		cells: onEachTransport(
			cell{shape: shape{100, 8}, input: input{size: 20, headers: 3}},
			cell{shape: shape{100, 8}, input: input{size: 64 << 10, headers: 3}},
			cell{shape: shape{100, 8}, input: input{size: 200, headers: 0}},
			cell{shape: shape{100, 8}, input: input{size: 200, headers: 30}}),
		contenders: []contender{javaToJava, oursToJava, oursToOurs}, ratios: againstJava,
	},
	{
		name: "deflate", run: compare,
		cells: []cell{{
			Link: flume.Link{Deflate: true}, shape: shape{100, 8}, input: input{size: 200, headers: 3, text: true},
		}},
		contenders: pairings, ratios: againstJava,
	},
	{
		name: "tls", run: compare,
		cells: onEachTransport(
			cell{Link: flume.Link{TLS: true}, shape: shape{1, 1}, input: standardInput},
			cell{Link: flume.Link{TLS: true}, shape: shape{100, 8}, input: standardInput}),
		contenders: []contender{javaToJava, oursToJava, oursToOurs}, ratios: againstJava,
	},
	{
		name: "delay", run: compare,
		cells: onEachTransport(
			cell{shape: shape{100, 16}, input: standardInput, delay: time.Millisecond},
			cell{shape: shape{1, 1024}, input: standardInput, delay: time.Millisecond},
			cell{shape: shape{100, 16}, input: standardInput, delay: 20 * time.Millisecond},
			cell{shape: shape{1, 1024}, input: standardInput, delay: 20 * time.Millisecond}),
		contenders: []contender{oursToOurs, ideal},
		ratios:     []ratio{{"Millrace ÷ ideal", oursToOurs, ideal, rateOf}},
	},
	{
		name: "decorators", run: compare,
		cells:      onEachTransport(standard(1, 1), standard(100, 1)),
		contenders: []contender{oursToOurs, failover, balanced},
		ratios: []ratio{
			{"Failover ÷ plain", failover, oursToOurs, rateOf},
			{"Load balancing ÷ plain", balanced, oursToOurs, rateOf},
		},
	},
	{
		name: "producer", run: compare,
		cells:      onEachTransport(standard(100, 1)),
		contenders: []contender{javaAppend, oursToOurs, producerToJava, producerToOurs},
		ratios: []ratio{
			{"Producer ÷ Java's append", producerToOurs, javaAppend, rateOf},
			{"Producer ÷ AppendBatch", producerToOurs, oursToOurs, rateOf},
		},
	},
	{
		name: "hung", run: compareHung,
		cells: []cell{standard(1, 64)}, // Java balances only Avro
	},
}

func standard(batch, callers int) cell {
	return cell{shape: shape{batch, callers}, input: standardInput}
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
