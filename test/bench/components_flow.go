package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/event"
)

// distinctBatches is how many batches a feed goes round.
const distinctBatches = 8

// A flow is a case in a running agent.
type flow struct {
	flowCase
	name, dir, port string
	agent           agent
	receiver        *receiver

	batches   [][]event.Event
	batchPuts []int64 // what each batch adds to the channels
	stream    stream  // to a source that reads lines
	due       int64   // puts so far
	fileSize  int64   // of the sink's output so far
}

// A load is what a feed gave to a source.
type load struct{ events, puts int64 }

func (f *flow) makeFiles(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Join(f.dir, "out"), 0o700); err != nil || f.source["type"] != "exec" {
		return err
	}
	return exec.CommandContext(ctx, "mkfifo", filepath.Join(f.dir, "pipe")).Run()
}

func (f *flow) makeBatches() {
	log := f.log
	if log == nil {
		log = appLog
	}
	f.batches = slices.Collect(slices.Chunk(log.events(distinctBatches*f.batch), f.batch))
	for _, batch := range f.batches {
		puts := int64(len(batch))
		if f.puts != nil {
			puts = 0
			for _, e := range batch {
				puts += f.puts(e)
			}
		}
		f.batchPuts = append(f.batchPuts, puts)
	}
}

func (f *flow) close() {
	if f.stream != nil {
		f.stream.Close()
	}
}

// runsFree reports whether the source makes its own events.
func (f *flow) runsFree() bool { return f.source["type"] != "" && f.feed == nil }

// awaitStart returns once the channels have started. An agent whose source runs free is then paused.
func (f *flow) awaitStart(ctx context.Context) error {
	err := agentproc.Poll(ctx, func() (bool, error) {
		m, err := f.agent.Metrics(ctx)
		started := m["CHANNEL."+f.channelNames()[0]] != nil
		if !started {
			time.Sleep(100 * time.Millisecond)
		}
		return started, err
	})
	if err != nil || !f.runsFree() {
		return err
	}
	return f.signal(ctx, "STOP")
}

func (f *flow) signal(ctx context.Context, name string) error {
	return exec.CommandContext(ctx, "sh", "-c", `kill -s "$0" "$1"`, name, strconv.Itoa(f.agent.PID())).Run()
}

// A reading is the agent's clocks and the counts of a flow's channels.
type reading struct {
	at          time.Time
	cpu         time.Duration
	puts, takes int64
	// settled is whether each channel has less than a batch, for whose rest Flume's sink waits.
	settled bool
}

func (f *flow) clocks() reading { return reading{at: time.Now(), cpu: processCPU(f.agent.PID())} }

// read takes the clocks first, so that the agent's work on the answer does not count.
func (f *flow) read(ctx context.Context) (reading, error) {
	r := f.clocks()
	r.settled = true
	m, err := f.agent.Metrics(ctx)
	if err != nil {
		return r, err
	}
	for _, channel := range f.channelNames() {
		puts, putErr := m.Count("CHANNEL."+channel, "EventPutSuccessCount")
		takes, takeErr := m.Count("CHANNEL."+channel, "EventTakeSuccessCount")
		r.puts, r.takes, r.settled = r.puts+puts, r.takes+takes, r.settled && puts-takes < int64(f.batch)
		err = errors.Join(err, putErr, takeErr)
	}
	return r, err
}

func (r reading) since(begin reading, events int64) sample {
	return sample{rate: float64(events) / r.at.Sub(begin.at).Seconds(), cpu: float64(r.cpu-begin.cpu) / float64(events)}
}

// measure loads the flow for about d.
func (f *flow) measure(ctx context.Context, d time.Duration) (s sample, err error) {
	if f.runsFree() {
		s, err = f.watch(ctx, d)
	} else {
		s, err = f.drive(ctx, d)
	}
	if err != nil {
		return s, fmt.Errorf("%w\n%s", err, logEnd(f.agent))
	}
	return s, nil
}

// drive feeds the source, and stops the clocks once the sinks have it all.
func (f *flow) drive(ctx context.Context, d time.Duration) (sample, error) {
	feed := f.feed
	if feed == nil {
		feed = feedAvro
	}
	f.receiver.events.Store(0)
	begin, given, err := feed(ctx, f, d)
	if err != nil {
		return sample{}, err
	}
	f.due += given.puts
	if f.arrival.await != nil {
		if err := f.arrival.await(ctx, f, given); err != nil {
			return sample{}, err
		}
	}
	var end reading
	err = agentproc.Poll(ctx, func() (_ bool, err error) {
		time.Sleep(5 * time.Millisecond) // each question takes Java's time from its work
		end, err = f.read(ctx)
		return end.puts >= f.due && end.settled, err
	})
	if err != nil {
		return sample{}, fmt.Errorf("of %d events, %d were put and %d taken: %w", f.due, end.puts, end.takes, err)
	}
	err = checkCounts(f.due, end.puts)
	if err == nil && f.arrival.check != nil {
		err = f.arrival.check(f, given)
	}
	return end.since(begin, given.events), err
}

// watch lets an agent whose source runs free go on for d.
func (f *flow) watch(ctx context.Context, d time.Duration) (sample, error) {
	if err := f.signal(ctx, "CONT"); err != nil {
		return sample{}, err
	}
	begin, beginErr := f.read(ctx)
	time.Sleep(d)
	end, endErr := f.read(ctx)
	if err := errors.Join(beginErr, endErr, f.signal(ctx, "STOP")); err != nil {
		return sample{}, err
	}
	if end.takes == begin.takes {
		return sample{}, errors.New("the sink took no event")
	}
	return end.since(begin, end.takes-begin.takes), nil
}

// A stream is a pipe or a connection.
type stream interface {
	io.WriteCloser
	SetWriteDeadline(time.Time) error
}
