// Package backlog has the suites that give an agent a fixed number of events, and
// time it until its sink has committed them all.
package backlog

import (
	"context"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/loopback"
)

// Suites are the package's suites.
var Suites = []harness.Suite{{Name: "collect", Run: runCollect}, {Name: "hdfs", Run: runHDFS}}

const (
	// A backlog is whole batches, or else Java's sink would wait for the rest of the last one.
	batchSize  = workload.SinkBatch
	minBatches = 40
)

// backlogDuration is how long a backlog should last.
func backlogDuration(h *harness.Harness) time.Duration { return 2 * h.Duration }

// A feeder gives an agent one backlog after another.
type feeder struct {
	*harness.Agent
	sent                int64 // events so far
	batches, maxBatches int   // in the next backlog, and in any
}

// prepare returns a trial that times one call of feed, and sizes the next backlog by its rate.
// It runs the trial once to learn the agent's speed, and for Java until the JVM is warm.
func (f *feeder) prepare(ctx context.Context, h *harness.Harness, who harness.Contender, feed measure.Trial) (measure.Trial, error) {
	trial := func(ctx context.Context) (measure.Sample, error) {
		s, err := feed(ctx)
		f.batches = min(max(int(s.Rate*backlogDuration(h).Seconds())/batchSize, minBatches), f.maxBatches)
		return s, f.WithLog(err)
	}
	warm := time.Now().Add(h.WarmUp / 2)
	_, err := trial(ctx)
	for err == nil && who.Java && time.Now().Before(warm) {
		_, err = trial(ctx)
	}
	return trial, err
}

// send divides the next backlog among concurrent senders, and times the agent until its sink has committed it.
func (f *feeder) send(ctx context.Context, senders int, sender func(batches int) error) (measure.Sample, error) {
	if err := loopback.Await(ctx, f.Addr); err != nil {
		return measure.Sample{}, err
	}
	each := f.batches / senders
	events := int64(each * senders * batchSize)
	f.sent += events
	watch := measure.StartStopwatch(f.PID())
	if err := measure.Concurrently(senders, func(int) error { return sender(each) }); err != nil {
		return measure.Sample{}, err
	}
	err := f.awaitTaken(ctx)
	return watch.Sample(events), err
}

// awaitTaken returns once the sink has committed all the events that were sent, and fails if it has committed more.
func (f *feeder) awaitTaken(ctx context.Context) error {
	return f.Counter(ctx, harness.Takes, harness.FlowName).AwaitExactly(ctx, f.sent)
}
