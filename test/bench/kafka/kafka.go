// Package kafka has the suite that measures the Kafka sink, source and channel on one broker.
package kafka

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
)

// Suite is the package's suite.
var Suite = harness.Suite{Name: "kafka", Run: run}

const (
	partitions = 4
	capacity   = 10_000
	batchSize  = workload.SinkBatch
	minBatches = 40

	// A topic cannot be refilled while its reader is timed, so each run is a fixed number
	// of events. These rates convert --duration and --warm-up into such numbers.
	roundRate  = 1_000_000
	warmUpRate = 250_000
)

// A stage is an agent that writes or reads a topic.
type stage struct {
	title                 string
	source, channel, sink map[string]string // nil if the agent has none
	counter               string            // of the channel, which must count every event
}

type suite struct {
	*harness.Harness
	broker *broker.Broker

	warmUp, round, total int64 // events before the rounds, in each round, and in a whole run
}

// stages returns two pairs of a writer and the reader of its format.
func (s *suite) stages(topic, group string) [2][2]stage {
	brokers, batch := s.broker.Addr(broker.Plaintext), strconv.Itoa(batchSize)
	memory, null := harness.MemoryChannel(capacity, batchSize), harness.NullSink(batchSize)
	stress := map[string]string{
		"type": "org.apache.flume.source.StressSource", "size": strconv.Itoa(workload.StandardInput.Size),
		"batchSize": batch, "maxSuccessfulEvents": fmt.Sprint(s.total),
	}
	const producerBatch = "524288" // with the default, Java would need a dozen requests for each batch
	sink := map[string]string{
		"type": flume.KafkaSink, "kafka.bootstrap.servers": brokers, "kafka.topic": topic, "flumeBatchSize": batch,
		"kafka.producer.acks": "all", "kafka.producer.batch.size": producerBatch, "kafka.producer.linger.ms": "5",
	}
	source := map[string]string{
		"type": flume.KafkaSource, "kafka.bootstrap.servers": brokers, "kafka.topics": topic, "batchSize": batch,
		"kafka.consumer.group.id": group, "kafka.consumer.max.poll.records": batch, "kafka.consumer.auto.offset.reset": "earliest",
	}
	channel := map[string]string{
		"type": flume.KafkaChannel, "kafka.bootstrap.servers": brokers, "kafka.topic": topic,
		"kafka.producer.acks": "all", "kafka.producer.batch.size": producerBatch,
		"kafka.consumer.group.id": group, "kafka.consumer.max.poll.records": batch,
	}
	return [2][2]stage{
		{{"Sink", stress, memory, sink, harness.Takes}, {"Source", source, memory, null, harness.Takes}},
		{{"Channel, puts", stress, channel, nil, harness.Puts}, {"Channel, takes", nil, channel, null, harness.Takes}},
	}
}

func run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	s, err := start(ctx, h)
	if err != nil {
		return report.Section{}, err
	}
	defer s.broker.Close()
	var pairs []report.Pair
	for format := range 2 {
		writers, readers, err := s.compareFormat(ctx, format)
		if err != nil {
			return report.Section{}, err
		}
		pairs = append(pairs, writers, readers)
	}
	return report.Sectionf(report.Comparison("Kafka", pairs, report.CPU),
		"Rounds: %d of about %s events each, one after another, once the agent has warmed up on %s; "+
			"the figures are medians. Both agents run the same file, with bodies of %d bytes, batches of %d, `acks = all` and no compression. "+
			"A stress source feeds the writers, and the readers feed a null sink; both readers get the same topic, of %d partitions. "+
			"Progress is what the broker has stored, or the offsets committed, and must end at the agent's own count. "+
			"CPU is that of the agent's process. The broker, Kafka %s, shares the machine. Each JVM has `-Xmx%s`.",
		h.Rounds, report.Count(float64(s.round)), report.Count(float64(s.warmUp)),
		workload.StandardInput.Size, batchSize, partitions, broker.Version, flume.Heap), nil
}

func start(ctx context.Context, h *harness.Harness) (*suite, error) {
	// A run is whole batches, or else Java's sink would wait for the rest of the last one.
	whole := func(events float64) int64 { return max(int64(events)/batchSize, minBatches) * batchSize }
	s := &suite{Harness: h, warmUp: whole(h.WarmUp.Seconds() * warmUpRate), round: whole(h.Duration.Seconds() * roundRate)}
	// An extra round follows, so that the agent is still busy when the last timed round ends.
	s.total = s.warmUp + int64(h.Rounds+1)*s.round
	dir, err := h.TempDir()
	if err != nil {
		return nil, err
	}
	if err := h.UseFlume(ctx, flume.InstallWithStores); err != nil {
		return nil, err
	}
	s.broker, err = broker.Start(ctx, dir, broker.Options{FullSpeed: true, Settings: map[string]string{"log.segment.delete.delay.ms": "0"}})
	return s, err
}

// compareFormat has each agent fill a topic, and then has them all read the last of those topics.
func (s *suite) compareFormat(ctx context.Context, format int) (writers, readers report.Pair, err error) {
	var topic string
	for i, who := range s.Agents() {
		if i > 0 { // so that the broker does not write the last topic to disk while this agent is measured
			if err := s.broker.DeleteTopic(ctx, topic); err != nil {
				return writers, readers, err
			}
		}
		topic = fmt.Sprint("topic-", format, "-", who.Name)
		if err := s.broker.CreateTopic(ctx, topic, partitions, nil); err != nil {
			return writers, readers, err
		}
		stored := func() (int64, error) { return s.broker.Count(ctx, topic) }
		if err := s.measureInto(ctx, &writers, who, s.stages(topic, topic)[format][0], stored); err != nil {
			return writers, readers, err
		}
	}
	for _, who := range s.Agents() {
		group := fmt.Sprint("group-", format, "-", who.Name)
		committed := func() (int64, error) { return s.broker.Committed(ctx, group) }
		if err := s.measureInto(ctx, &readers, who, s.stages(topic, group)[format][1], committed); err != nil {
			return writers, readers, err
		}
	}
	return writers, readers, s.broker.DeleteTopic(ctx, topic)
}

// measureInto runs a new agent through all the events, and stores the medians of its rounds in row.
func (s *suite) measureInto(ctx context.Context, row *report.Pair, who harness.Contender, st stage, progress func() (int64, error)) error {
	log.Printf("  %s, %s", st.title, who.Name)
	var components flume.Components
	components.Add("channels", harness.FlowName, st.channel)
	if st.source != nil {
		components.Add("sources", "in", st.source, map[string]string{"channels": harness.FlowName})
	}
	if st.sink != nil {
		components.Add("sinks", "out", st.sink, map[string]string{"channel": harness.FlowName})
	}
	h := s.Scope()
	defer h.Close()
	a, err := h.LaunchComponents(who.Launch, components)
	if err != nil {
		return err
	}
	medians, err := s.timeRounds(ctx, a, st, measure.Counter{Read: progress, Pause: 40 * time.Millisecond})
	if err != nil {
		return a.WithLog(fmt.Errorf("%s: %s: %w", st.title, who.Name, err))
	}
	row.Title = st.title
	if who.Java {
		row.Java = medians
	} else {
		row.Millrace = medians
	}
	return nil
}

// timeRounds times consecutive rounds, and then checks the broker's final count and the agent's.
func (s *suite) timeRounds(ctx context.Context, a *harness.Agent, st stage, progress measure.Counter) (measure.Sample, error) {
	var samples []measure.Sample
	var watch measure.Stopwatch
	var last int64
	for i := range s.Rounds + 1 { // the first is the warm-up
		events, err := progress.AwaitAtLeast(ctx, max(s.warmUp+int64(i)*s.round, last+1))
		if err != nil {
			return measure.Sample{}, err
		}
		if events >= s.total {
			return measure.Sample{}, fmt.Errorf("the agent finished all %d events before round %d was timed: raise --duration", events, i)
		}
		if i > 0 {
			samples = append(samples, watch.Sample(events-last))
		}
		watch, last = measure.StartStopwatch(a.PID()), events
	}
	if err := a.Counter(ctx, st.counter, harness.FlowName).AwaitExactly(ctx, s.total); err != nil {
		return measure.Sample{}, err
	}
	return measure.Medians(samples), progress.AwaitExactly(ctx, s.total)
}
