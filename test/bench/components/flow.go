package components

import (
	"cmp"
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

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/event"
)

// distinctBatches is how many batches a feed cycles through.
const distinctBatches = 8

// A flow is a case in a running agent.
type flow struct {
	flowCase
	name, dir, port string
	agent           *harness.Agent
	receivers       *receivers

	batches   [][]event.Event
	batchPuts []int64 // what each batch adds to the channels
	stream    stream  // to a source that reads lines
	wantPuts  int64   // so far
	fileSize  int64   // of the sink's output so far
}

// A load is what a feed gave to a source.
type load struct {
	events, puts int64
	watch        measure.Stopwatch // started when the feed began to send
}

func (f *flow) makeFiles(ctx context.Context) error {
	err := errors.Join(os.MkdirAll(filepath.Join(f.dir, "in"), 0o700), os.MkdirAll(filepath.Join(f.dir, "out"), 0o700))
	if err != nil || f.source["type"] != "exec" {
		return err
	}
	return exec.CommandContext(ctx, "mkfifo", filepath.Join(f.dir, "pipe")).Run()
}

func (f *flow) makeBatches() {
	kind := f.log
	if kind == nil {
		kind = workload.AppLog
	}
	f.batches = slices.Collect(slices.Chunk(kind.Events(distinctBatches*f.batch), f.batch))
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

// generatesEvents reports whether the source generates its own events.
func (f *flow) generatesEvents() bool { return f.source["type"] != "" && f.feed == nil }

// awaitStart returns once the channels have started. It then pauses an agent whose source generates events.
func (f *flow) awaitStart(ctx context.Context) error {
	err := agentproc.Poll(ctx, func() (bool, error) {
		m, err := f.agent.Metrics(ctx)
		started := m["CHANNEL."+f.channelNames()[0]] != nil
		if !started {
			time.Sleep(100 * time.Millisecond)
		}
		return started, err
	})
	if err != nil || !f.generatesEvents() {
		return err
	}
	return f.signal(ctx, "STOP")
}

func (f *flow) signal(ctx context.Context, name string) error {
	return exec.CommandContext(ctx, "sh", "-c", `kill -s "$0" "$1"`, name, strconv.Itoa(f.agent.PID())).Run()
}

// measure loads the flow for about d.
func (f *flow) measure(ctx context.Context, d time.Duration) (s measure.Sample, err error) {
	if f.generatesEvents() {
		s, err = f.resumeFor(ctx, d)
	} else {
		s, err = f.feedFor(ctx, d)
	}
	return s, f.agent.WithLog(err)
}

// feedFor feeds the source, and times the agent until the sinks have committed the load.
func (f *flow) feedFor(ctx context.Context, d time.Duration) (measure.Sample, error) {
	feed := f.feed
	if feed == nil {
		feed = feedAvro
	}
	receivedBefore := f.output.count(f)
	given, err := feed(ctx, f, d)
	if err != nil {
		return measure.Sample{}, err
	}
	f.wantPuts += given.puts
	if f.output.received != nil {
		received := measure.Counter{Pause: time.Millisecond, Read: func() (int64, error) { return f.output.count(f) - receivedBefore, nil }}
		if err := received.AwaitExactly(ctx, given.puts); err != nil {
			return measure.Sample{}, err
		}
	}
	var s measure.Sample
	var puts int64
	err = agentproc.Poll(ctx, func() (drained bool, err error) {
		time.Sleep(5 * time.Millisecond)     // each request for metrics takes CPU time from the agent
		s = given.watch.Sample(given.events) // first, so that the request is not counted
		puts, drained, err = f.readChannels(ctx)
		return puts >= f.wantPuts && drained, err
	})
	if err != nil {
		return measure.Sample{}, fmt.Errorf("waiting for the sinks to take %d events, of which %d were put: %w", f.wantPuts, puts, err)
	}
	err = measure.CheckCounts(f.wantPuts, puts)
	if err == nil && f.output.check != nil {
		err = f.output.check(f, given)
	}
	return s, err
}

// readChannels returns the puts into the flow's channels, and whether they are drained. A channel
// with less than a batch counts as drained, because Flume's sink waits for a full batch.
func (f *flow) readChannels(ctx context.Context) (total int64, drained bool, err error) {
	m, err := f.agent.Metrics(ctx)
	drained = true
	for _, channel := range f.channelNames() {
		puts, putErr := m.Count("CHANNEL."+channel, harness.Puts)
		takes, takeErr := m.Count("CHANNEL."+channel, harness.Takes)
		total += puts
		drained = drained && puts-takes < int64(f.batch)
		err = cmp.Or(err, putErr, takeErr)
	}
	return total, drained, err
}

// resumeFor lets a paused agent run for d.
func (f *flow) resumeFor(ctx context.Context, d time.Duration) (measure.Sample, error) {
	if err := f.signal(ctx, "CONT"); err != nil {
		return measure.Sample{}, err
	}
	takes := f.agent.Counter(ctx, harness.Takes, f.channelNames()...)
	before, beforeErr := takes.Read()
	watch := measure.StartStopwatch(f.agent.PID())
	time.Sleep(d)
	after, afterErr := takes.Read()
	s := watch.Sample(after - before)
	if err := errors.Join(beforeErr, afterErr, f.signal(ctx, "STOP")); err != nil {
		return measure.Sample{}, err
	}
	if s.Events == 0 {
		return measure.Sample{}, errors.New("the sink took no event")
	}
	return s, nil
}

// A stream is a pipe or a connection.
type stream interface {
	io.WriteCloser
	SetWriteDeadline(time.Time) error
}
