package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
)

const (
	kafkaPartitions = 4
	kafkaCapacity   = 10_000

	// A topic cannot be refilled while its reader is timed, so each run is one fixed
	// number of events. These turn --duration and --warm-up into such numbers.
	kafkaRoundRate  = 1_000_000
	kafkaWarmUpRate = 250_000
)

var kafkaSuite = suite{
	name: "kafka", run: compareKafka,
	cells:      []cell{{route: route{source: "kafka"}, shape: shape{sinkBatch, 1}}},
	contenders: []contender{{name: "Java", java: true}, {name: "Millrace"}},
}

// A kafkaStage is an agent at one end of a topic.
type kafkaStage struct {
	title   string
	conf    string // without the agent's name before each key
	counter string // of the channel, which must count every event
	reads   bool
}

const (
	stressSourceLines = `sources = in
sources.in.type = org.apache.flume.source.StressSource
sources.in.size = {size}
sources.in.batchSize = {batch}
sources.in.maxSuccessfulEvents = {events}
sources.in.channels = bench
`
	nullSinkLines = `sinks = out
sinks.out.type = null
sinks.out.batchSize = {batch}
sinks.out.channel = bench
`
	// The long keep-alive keeps Java's source and sink from sleeping.
	memoryChannelLines = `channels = bench
channels.bench.type = memory
channels.bench.capacity = {capacity}
channels.bench.transactionCapacity = {batch}
channels.bench.keep-alive = 3600
`
	// With the default batch.size, Java would need a dozen requests for each batch.
	kafkaSinkLines = `sinks = out
sinks.out.type = ` + flume.KafkaSink + `
sinks.out.kafka.bootstrap.servers = {brokers}
sinks.out.kafka.topic = {topic}
sinks.out.kafka.producer.acks = all
sinks.out.kafka.producer.batch.size = 524288
sinks.out.kafka.producer.linger.ms = 5
sinks.out.flumeBatchSize = {batch}
sinks.out.channel = bench
`
	kafkaSourceLines = `sources = in
sources.in.type = ` + flume.KafkaSource + `
sources.in.kafka.bootstrap.servers = {brokers}
sources.in.kafka.topics = {topic}
sources.in.kafka.consumer.group.id = {group}
sources.in.kafka.consumer.auto.offset.reset = earliest
sources.in.kafka.consumer.max.poll.records = {batch}
sources.in.batchSize = {batch}
sources.in.channels = bench
`
	kafkaChannelLines = `channels = bench
channels.bench.type = ` + flume.KafkaChannel + `
channels.bench.kafka.bootstrap.servers = {brokers}
channels.bench.kafka.topic = {topic}
channels.bench.kafka.producer.acks = all
channels.bench.kafka.producer.batch.size = 524288
channels.bench.kafka.consumer.group.id = {group}
channels.bench.kafka.consumer.max.poll.records = {batch}
`
)

// kafkaPairs holds a writer and the reader of its format.
var kafkaPairs = [][2]kafkaStage{
	{
		{title: "Sink", conf: stressSourceLines + memoryChannelLines + kafkaSinkLines, counter: "EventTakeSuccessCount"},
		{title: "Source", conf: kafkaSourceLines + memoryChannelLines + nullSinkLines, counter: "EventTakeSuccessCount", reads: true},
	},
	{
		{title: "Channel, puts", conf: stressSourceLines + kafkaChannelLines, counter: "EventPutSuccessCount"},
		{title: "Channel, takes", conf: kafkaChannelLines + nullSinkLines, counter: "EventTakeSuccessCount", reads: true},
	},
}

// A kafkaLab is a lab with a broker.
type kafkaLab struct {
	*lab
	broker *broker.Broker
	java   *flume.Release

	untimed, round, events int64 // before the rounds, in each, and in a whole run
}

// compareKafka times the Kafka sink, source and channel on one broker.
func compareKafka(ctx context.Context, l *lab, s suite) (output, error) {
	k, err := l.openKafka(ctx)
	if err != nil {
		return output{}, err
	}
	defer k.broker.Close()

	var lines [][]string
	for i, pair := range kafkaPairs {
		rows, err := k.comparePair(ctx, fmt.Sprint("pair-", i, "-"), pair, s.contenders)
		if err != nil {
			return output{}, err
		}
		lines = append(lines, rows...)
	}
	figures := table([]string{
		"Kafka", "Java, events a second", "Millrace, events a second", "Millrace ÷ Java",
		"Java, CPU an event", "Millrace, CPU an event", "CPU, Millrace ÷ Java",
	}, lines)
	return output{markdown: fmt.Sprintf("%s\nRounds: %d of about %s events each, one after another, once the agent has warmed up on %s; "+
		"the figures are medians. Both agents run the same file, with bodies of %d bytes, batches of %d, `acks = all` and no compression. "+
		"A stress source feeds the writers, and the readers feed a null sink; both readers get the same topic, of %d partitions. "+
		"Progress is what the broker has stored, or the offsets committed, and must end at the agent's own count. "+
		"CPU is that of the agent's process. The broker, Kafka %s, shares the machine. Each JVM has `-Xmx%s`.",
		figures, l.rounds, formatCount(float64(k.round)), formatCount(float64(k.untimed)),
		standardInput.size, sinkBatch, kafkaPartitions, broker.Version, flume.Heap)}, nil
}

func (l *lab) openKafka(ctx context.Context) (_ *kafkaLab, err error) {
	// Runs are whole batches, or Java's sink would wait for the rest of the last.
	whole := func(events float64) int64 { return max(int64(events)/sinkBatch, leastBatches) * sinkBatch }
	k := &kafkaLab{lab: l, untimed: whole(l.warmUp.Seconds() * kafkaWarmUpRate), round: whole(l.duration.Seconds() * kafkaRoundRate)}
	// One more round's worth follows, so that the agent is still busy when the last is timed.
	k.events = k.untimed + int64(l.rounds+1)*k.round
	if l.java {
		if k.java, err = flume.InstallWithStores(ctx); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(l.dir, "kafka-")
	if err != nil {
		return nil, err
	}
	k.broker, err = broker.Start(ctx, dir, broker.Options{FullSpeed: true, Settings: map[string]string{"log.segment.delete.delay.ms": "0"}})
	return k, err
}

// comparePair has each contender fill a topic, and then all read the last of those.
func (k *kafkaLab) comparePair(ctx context.Context, prefix string, pair [2]kafkaStage, contenders []contender) (lines [][]string, err error) {
	var topic string
	for _, stage := range pair {
		var java, ours sample
		for _, who := range contenders {
			log.Printf("kafka: %s, %s", stage.title, who.name)
			name := prefix + who.name
			if !stage.reads {
				if err := k.replaceTopic(ctx, topic, name); err != nil {
					return nil, err
				}
				topic = name
			}
			s, err := k.run(ctx, stage, who, topic, name)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", stage.title, who.name, err)
			}
			if who.java {
				java = s
			} else {
				ours = s
			}
		}
		lines = append(lines, []string{
			stage.title, formatCount(java.rate), formatCount(ours.rate), formatRatio(ours.rate, java.rate),
			formatTime(java.cpu), formatTime(ours.cpu), formatRatio(ours.cpu, java.cpu),
		})
	}
	return lines, k.broker.DeleteTopic(ctx, topic)
}

// replaceTopic deletes the old topic, if any, lest it go to disk in the next contender's time.
func (k *kafkaLab) replaceTopic(ctx context.Context, old, topic string) error {
	if old != "" {
		if err := k.broker.DeleteTopic(ctx, old); err != nil {
			return err
		}
	}
	return k.broker.CreateTopic(ctx, topic, kafkaPartitions, nil)
}

// run takes a new agent through all the events, and returns the medians of its rounds.
func (k *kafkaLab) run(ctx context.Context, stage kafkaStage, who contender, topic, group string) (sample, error) {
	a, err := k.launch(stage, who, topic, group)
	if err != nil {
		return sample{}, err
	}
	defer a.Close()
	progress := func() (int64, error) { return k.broker.Count(ctx, topic) }
	if stage.reads {
		progress = func() (int64, error) { return k.broker.Committed(ctx, group) }
	}
	samples, err := k.timeRounds(ctx, a.PID(), progress)
	if err == nil {
		err = k.awaitCount(ctx, func() (int64, error) {
			m, err := a.Metrics(ctx)
			if err != nil {
				return 0, err
			}
			return m.Count("CHANNEL."+flowName, stage.counter)
		})
	}
	if err == nil {
		err = k.awaitCount(ctx, progress)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, a.Log())
	}
	return median(samples), nil
}

func (k *kafkaLab) launch(stage kafkaStage, who contender, topic, group string) (agent, error) {
	dir, err := os.MkdirTemp(k.dir, "agent-")
	if err != nil {
		return nil, err
	}
	fill := strings.NewReplacer(
		"{brokers}", k.broker.Addr(broker.Plaintext), "{topic}", topic, "{group}", group, "{events}", fmt.Sprint(k.events),
		"{size}", fmt.Sprint(standardInput.size), "{batch}", fmt.Sprint(sinkBatch), "{capacity}", fmt.Sprint(kafkaCapacity))
	var text []byte
	for line := range strings.Lines(fill.Replace(stage.conf)) {
		text = append(text, agentproc.Name+"."+line...)
	}
	conf := &flume.Conf{Path: filepath.Join(dir, "flume.conf")}
	if err := os.WriteFile(conf.Path, text, 0o600); err != nil {
		return nil, err
	}
	if who.java {
		return k.java.Launch(conf.Path)
	}
	return launchOurs(k.lab, conf)
}

// A mark is how far an agent had come at one moment.
type mark struct {
	events int64
	at     time.Time
	cpu    time.Duration
}

func (k *kafkaLab) timeRounds(ctx context.Context, pid int, progress func() (int64, error)) ([]sample, error) {
	var samples []sample
	var last mark
	for i := range k.rounds + 1 {
		events, err := awaitProgress(ctx, max(k.untimed+int64(i)*k.round, last.events+1), progress)
		if err != nil {
			return nil, err
		}
		if events >= k.events {
			return nil, fmt.Errorf("all %d events had passed before round %d was timed: raise --duration", events, i)
		}
		now := mark{events, time.Now(), processCPU(pid)}
		if n := float64(now.events - last.events); i > 0 {
			samples = append(samples, sample{rate: n / now.at.Sub(last.at).Seconds(), cpu: float64(now.cpu-last.cpu) / n})
		}
		last = now
	}
	return samples, nil
}

// awaitCount returns once a count has reached the run's events, and fails if it has passed them.
func (k *kafkaLab) awaitCount(ctx context.Context, count func() (int64, error)) error {
	events, err := awaitProgress(ctx, k.events, count)
	if err != nil {
		return err
	}
	return checkCounts(k.events, events)
}

// awaitProgress returns the first count that is at least the given one. It gives up once the count stands still.
func awaitProgress(ctx context.Context, least int64, count func() (int64, error)) (int64, error) {
	var n int64
	for n < least {
		before := n
		err := agentproc.Poll(ctx, func() (_ bool, err error) {
			time.Sleep(40 * time.Millisecond) // each question takes the cores from the agent
			n, err = count()
			return n > before, err
		})
		if err != nil {
			return 0, fmt.Errorf("at %d of %d events: %w", n, least, err)
		}
	}
	return n, nil
}
