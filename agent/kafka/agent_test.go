package kafka_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const (
	fromStart = "kafka.consumer.auto.offset.reset = earliest"
	// fastHeartbeat makes a member notice a rebalance sooner.
	fastHeartbeat = "kafka.consumer.heartbeat.interval.ms = 50"
	largeCapacity = "channels.mid.capacity = 10000"
)

func TestEventsCrossASinkASourceAndAChannelWithTheirHeaders(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.NumBrokers(3), kfake.SeedTopics(4, "logs", "flume-channel"))
	first := startAgent(t, largeCapacity, kafkaAt("sinks.out", c, "type = org.apache.flume.sink.kafka.KafkaSink", "kafka.topic = logs", "useFlumeEventFormat = true"))
	second := startAgent(t,
		kafkaAt("sources.in", c, "type = org.apache.flume.source.kafka.KafkaSource", "kafka.topics = logs", "useFlumeEventFormat = true", fromStart),
		kafkaAt("channels.mid", c, "type = org.apache.flume.channel.kafka.KafkaChannel", "kafka.consumer.group.id = inner"))

	for _, body := range numbered(0, 500) {
		first.put(withHeader(body, "n", body))
	}
	events := second.out.await(t, 500)
	assert.ElementsMatch(t, numbered(0, 500), bodiesOf(events))
	for _, e := range events {
		require.Equal(t, string(e.Body), e.Headers.Map()["n"])
	}
	assert.Contains(t, first.status("out").Counts, "KafkaEventSendTimer")
	for _, counter := range []string{"KafkaEventGetTimer", "KafkaCommitTimer", "KafkaEmptyCount"} {
		assert.Contains(t, second.status("in").Counts, counter)
	}
}

func TestATopicHeaderDoesNotLoopBack(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ host, reads string }{
		"the same address": {"127.0.0.1", "kafka.topics = in"},
		"another address":  {"localhost", "kafka.topics = in"},
		"a pattern":        {"127.0.0.1", "kafka.topics.regex = i."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "in", "out"))
			c.fill("in", "a", "b")
			a := startAgent(t, kafkaAt("sources.in", c, tc.reads, fromStart),
				kafkaAt("sinks.out", c, "kafka.topic = out", "kafka.bootstrap.servers = "+strings.Replace(c.addr, "127.0.0.1", tc.host, 1)))
			a.awaitCount("out", "EventDrainSuccessCount", 2)
			a.stop()
			assert.Equal(t, []string{"a", "b"}, c.values("out"))
			assert.Equal(t, 2, c.count("in"))
			assert.Equal(t, 1, strings.Count(a.log.String(), "allowTopicOverride"))
		})
	}
}

func TestABacklogDoesNotLoopBackWhileTheSourceIsFailing(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, kfake.SeedTopics(1, "in", "out", "other")), t.TempDir()
	before := startAgentIn(t, dir, "sinks =")
	before.put(withHeader("back", "topic", "in"), withHeader("elsewhere", "topic", "other"))
	before.stop()

	a := startAgentIn(t, dir, kafkaAt("sources.in", c, "kafka.topics = in", "kafka.consumer.auto.offset.reset = none"),
		kafkaAt("sinks.out", c, "kafka.topic = out", "kafka.bootstrap.servers = "+strings.Replace(c.addr, "127.0.0.1", "localhost", 1)))
	a.awaitCount("out", "EventDrainSuccessCount", 2)
	assert.Equal(t, []string{"back"}, c.values("out"))
	assert.Equal(t, []string{"elsewhere"}, c.values("other"))
	assert.Zero(t, c.count("in"))
}

func TestMirroringToAnotherClusterFollowsTheHeader(t *testing.T) {
	t.Parallel()
	here := newCluster(t, kfake.SeedTopics(1, "in"), kfake.ClusterID("here"))
	there := newCluster(t, kfake.SeedTopics(1, "in", "out"), kfake.ClusterID("there"))
	here.fill("in", "a")
	a := startAgent(t, kafkaAt("sources.in", here, "kafka.topics = in", fromStart), kafkaAt("sinks.out", there, "kafka.topic = out"))
	a.awaitCount("out", "EventDrainSuccessCount", 1)
	assert.Equal(t, []string{"a"}, there.values("in"))
}

func TestASinkThatFeedsItsOwnSourceIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "in"))
	a := startAgent(t, kafkaAt("sources.in", c, "kafka.topics.regex = .*"), kafkaAt("sinks.out", c, "kafka.topic = in"))
	a.awaitState("out", component.StateStart)
	assert.Regexp(t, `level=WARN.*kafka\.topic\b`, a.log.String())
}

func TestAnOversizedEventIsDeadLetteredAndItsNeighboursArriveOnce(t *testing.T) {
	t.Parallel()
	for name, where := range map[string]string{"by the sink": "sinks.out", "by the channel": "channels.mid"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "in", "out"))
			bodies := numbered(0, 100)
			bodies[49] = strings.Repeat("x", 5000)
			c.fill("in", bodies...)
			a := startAgent(t, kafkaAt("sources.in", c, "kafka.topics = in", "setTopicHeader = false", fromStart),
				kafkaAt(where, c, "kafka.topic = out", "kafka.producer.max.request.size = 4096", "kafka.consumer.group.id = inner"))
			a.awaitCount("out", "EventDrainSuccessCount", 99)
			assert.Equal(t, 99, c.count("out"))
			assert.Contains(t, a.deadLetters(), bodies[49])
			assert.Contains(t, a.log.String(), "bytes is larger than kafka.producer.max.request.size")
		})
	}
}

func TestAnEventThatOnlyTheTopicRefusesIsDeadLettered(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	require.NoError(t, c.CreateTopic("small", 1, map[string]string{"max.message.bytes": "2000"}))
	a := startAgent(t, largeCapacity, kafkaAt("sinks.out", c, "kafka.topic = small"))
	large := strings.Repeat("x", 5000)
	a.put(eventsOf(slices.Insert(numbered(0, 99), 49, large)...)...)
	a.awaitCount("out", "EventDrainSuccessCount", 99)
	assert.Equal(t, numbered(0, 99), c.values("small"))
	assert.Contains(t, a.deadLetters(), large)
	assert.EqualValues(t, 1, a.status("out").Counts["DeadLetterCount"])
}

func TestAnOutageMeansOneLogLineAndNoLoss(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][]string{
		"sinks.out":    {"kafka.topic = logs"},
		"channels.mid": {"kafka.topic = logs", "kafka.consumer.session.timeout.ms = 2000"},
		"sources.in":   {"kafka.topics = logs", "kafka.consumer.session.timeout.ms = 2000", fromStart},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"))
			c.goDown()
			a := startAgent(t, kafkaAt(name, c, keys...))
			role, own, _ := strings.Cut(name, "s.")
			for round, body := range []string{"at the start", "later"} {
				if role == "sink" {
					a.put(event.NewText(body, nil))
				}
				a.awaitState(own, component.StateError)
				require.ErrorContains(t, a.status(own).Err, "no Kafka broker can be reached at "+c.addr)
				c.comeBack()
				switch role {
				case "source":
					c.fill("logs", body)
				case "channel":
					a.put(event.NewText(body, nil))
				}
				eventually(t, "the event arrives", func() bool {
					return role == "sink" && c.count("logs") > round || slices.Contains(bodiesOf(a.out.all()), body)
				})
				a.awaitState(own, component.StateStart)
				assert.Equal(t, round+1, strings.Count(a.log.String(), "level=ERROR"))
				c.goDown()
			}
			a.stop()
			assert.Empty(t, a.deadLetters())
		})
	}
}

func TestAGroupFailsOverFromALostCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	a := startAgent(t, `sinks = out main
		sinks.main.channel = mid
		sinkgroups = g
		sinkgroups.g.sinks = main out
		sinkgroups.g.processor.type = failover
		sinkgroups.g.processor.priority.main = 9
		sinkgroups.g.processor.priority.out = 1`,
		kafkaAt("sinks.main", c, "kafka.topic = logs", "kafka.producer.delivery.timeout.ms = 3600000"))
	a.put(eventsOf("first")...)
	a.awaitCount("main", "EventDrainSuccessCount", 1)
	c.goDown()
	a.put(eventsOf("second")...)
	assert.Equal(t, []string{"second"}, bodiesOf(a.out.await(t, 1)))
	assert.Positive(t, a.status("main").Counts["RollbackCount"])
}

func TestAnAgentStopsWhileTheBrokerHangs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "in", "flume-channel"))
	c.fill("in", "a")
	a := startAgent(t, kafkaAt("sources.in", c, "kafka.topics = in", fromStart), kafkaAt("channels.mid", c, "kafka.consumer.group.id = inner"))
	a.out.await(t, 1)
	c.hang()
	a.stop()
	// The agent logs an error, with no condition, for a component that misses the stop deadline.
	for line := range strings.Lines(a.log.String()) {
		if strings.Contains(line, "level=ERROR") {
			assert.Contains(t, line, "condition=")
		}
	}
}

func TestTwoAgentsShareATopicAndTheSurvivorTakesOver(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		where string
		keys  []string
	}{
		"sources": {"sources.in", []string{"kafka.topics = logs"}},
		"cooperative sources": {"sources.in", []string{
			"kafka.topics = logs", "kafka.consumer.partition.assignment.strategy = org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
		}},
		"channels": {"channels.mid", []string{"kafka.topic = logs", "parseAsFlumeEvent = false"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(4, "logs"))
			lines := kafkaAt(tc.where, c, append(tc.keys, fromStart, fastHeartbeat)...)
			first, sent := startAgent(t, lines), 0
			feed := func() {
				c.fill("logs", numbered(sent, sent+20)...)
				sent += 20
			}
			feed()
			first.out.await(t, 1)
			second := startAgent(t, lines)
			eventually(t, "the second has a share", func() bool { feed(); return len(second.out.all()) > 0 })
			feed()
			first.stop()
			feed()
			second.out.await(t, sent-len(first.out.all()))
			second.stop()
			assert.Equal(t, slices.Sorted(slices.Values(numbered(0, sent))),
				slices.Sorted(slices.Values(bodiesOf(append(first.out.all(), second.out.all()...)))), "each event once")
			assert.Equal(t, sent, c.committed())
		})
	}
}
