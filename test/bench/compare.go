package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"example.com/millrace/agent/test/internal/flume"
)

// A sample is one measurement, or the medians of several. Zero means unknown.
type sample struct {
	acknowledged               int64
	rate                       float64 // events a second
	p50, p99                   float64 // microseconds a call
	cpu                        float64 // the client's nanoseconds an event
	clientMemory, serverMemory float64 // peak resident bytes
	startUp, idleMemory        float64 // an agent's nanoseconds and resident bytes
	note                       string
}

func rateOf(s sample) float64 { return s.rate }
func cpuOf(s sample) float64  { return s.cpu }

func needsJava(who contender) bool { return who.java }

// A contender is one column of a comparison.
type contender struct {
	name    string
	java    bool
	prepare preparer
}

type (
	// A preparer readies a contender for a cell. Its trial is nil if the contender does not apply.
	preparer func(context.Context, *lab, cell) (trial, error)
	// A trial measures once.
	trial func(context.Context) (sample, error)
	// A client is a trial that needs a server's address.
	client func(ctx context.Context, addr string) (sample, error)
	// A clientKind returns the ways to run one client in a cell.
	clientKind func(context.Context, *lab, cell) ([]client, error)
	// A serverKind provides a server for one measurement.
	serverKind func(context.Context, *lab, cell) (server, error)
)

type server struct {
	addr string
	// finish must be called. It returns the events received and the peak memory.
	finish func() (received int64, memory float64, err error)
}

// pairing joins a client to a server. If the client can be run in several ways,
// each has a try, and the fastest is kept.
func pairing(clients clientKind, start serverKind) preparer {
	return func(ctx context.Context, l *lab, c cell) (trial, error) {
		ways, err := clients(ctx, l, c)
		if err != nil {
			return nil, err
		}
		var best trial
		var bestRate float64
		for _, send := range ways {
			try := func(ctx context.Context) (sample, error) { return l.measure(ctx, c, send, start) }
			if len(ways) == 1 {
				return try, nil
			}
			s, err := try(ctx)
			if err != nil {
				return nil, err
			}
			if s.rate > bestRate {
				best, bestRate = try, s.rate
			}
		}
		return best, nil
	}
}

// measure runs a client against a server, and checks that their counts agree.
func (l *lab) measure(ctx context.Context, c cell, send client, start serverKind) (sample, error) {
	srv, err := start(ctx, l, c)
	if err != nil {
		return sample{}, err
	}
	var s sample
	if c.delay > 0 {
		err = withRelay(srv.addr, c.delay, func(r *relay) (err error) {
			s, err = send(ctx, r.addr())
			return err
		})
	} else {
		s, err = send(ctx, srv.addr)
	}
	received, memory, finishErr := srv.finish()
	if err := errors.Join(err, finishErr); err != nil {
		return sample{}, err
	}
	s.serverMemory = memory
	return s, checkCounts(s.acknowledged, received)
}

func checkCounts(acknowledged, received int64) error {
	if acknowledged != received || received == 0 {
		return fmt.Errorf("%d events were acknowledged and %d received", acknowledged, received)
	}
	return nil
}

// A row holds the medians of a cell's contenders, by name.
type row struct {
	cell    cell
	medians map[string]sample
}

// compare measures each of a suite's contenders in each of its cells.
func compare(ctx context.Context, l *lab, s suite) (output, error) {
	var rows []row
	for _, c := range s.cells {
		log.Printf("%s: %s", s.name, c)
		medians, err := l.alternate(ctx, c, s.contenders)
		if err != nil {
			return output{}, fmt.Errorf("%s: %w", c, err)
		}
		rows = append(rows, row{c, medians})
	}
	out := output{markdown: fmt.Sprintf("%s\n%sRounds: %d of %s each; the figures are medians.",
		rateTable(s, rows), detailTable(s, rows), l.rounds, l.duration)}
	if s.note != "" {
		out.markdown += " " + s.note
	}
	if s.cells[0].file {
		out.markdown += fmt.Sprintf(" The channel's capacity is %d events.", l.fileCapacity)
	}
	if slices.ContainsFunc(s.contenders, needsJava) {
		out.markdown += " Each JVM has `-Xmx" + flume.Heap + "`."
	}
	if s.chart && l.java {
		out.svg = chart(rows)
	}
	return out, nil
}

// alternate lets the contenders take turns, so that a noisy moment does not fall on one alone.
func (l *lab) alternate(ctx context.Context, c cell, contenders []contender) (map[string]sample, error) {
	trials := make([]trial, len(contenders))
	for i, who := range contenders {
		var err error
		if trials[i], err = who.prepare(ctx, l, c); err != nil {
			return nil, fmt.Errorf("%s: %w", who.name, err)
		}
	}
	samples := map[string][]sample{}
	for range l.rounds {
		for i, who := range contenders {
			if trials[i] == nil {
				continue
			}
			s, err := trials[i](ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who.name, err)
			}
			samples[who.name] = append(samples[who.name], s)
			if who.java {
				time.Sleep(l.duration / 10) // for the JVM to finish collecting and compiling
			}
		}
	}
	medians := map[string]sample{}
	for name, all := range samples {
		medians[name] = median(all)
	}
	return medians, nil
}

// median takes the median of each figure on its own.
func median(samples []sample) sample {
	of := func(figure func(sample) float64) float64 {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = figure(s)
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return sample{
		rate:         of(rateOf),
		cpu:          of(cpuOf),
		p50:          of(func(s sample) float64 { return s.p50 }),
		p99:          of(func(s sample) float64 { return s.p99 }),
		clientMemory: of(func(s sample) float64 { return s.clientMemory }),
		serverMemory: of(func(s sample) float64 { return s.serverMemory }),
		startUp:      of(func(s sample) float64 { return s.startUp }),
		idleMemory:   of(func(s sample) float64 { return s.idleMemory }),
		note:         samples[0].note,
	}
}
