package kafka_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/event"
)

func openSink(tb testing.TB, c *cluster, lines ...string) component.Sink {
	tb.Helper()
	sink := build(tb, kafka.SinkType(), c, append([]string{"kafka.topic = logs"}, lines...)...).it
	require.NoError(tb, sink.Open(tb.Context()))
	tb.Cleanup(func() { assert.NoError(tb, sink.Close(context.Background())) })
	return sink
}

// transact does what the agent does, and returns why events were refused, by body.
func transact(ctx context.Context, sink component.Sink, events ...event.Event) (refused map[string]string, err error) {
	refused = map[string]string{}
	batch := component.NewBatch(events, nil)
	if err := sink.Write(ctx, batch); err != nil {
		return nil, err
	}
	err = sink.(component.Syncer).Sync(ctx)
	for _, r := range batch.Outcome().Refusals {
		refused[string(r.Event.Body)] = r.Err.Error()
	}
	return refused, err
}

func mustWrite(t *testing.T, sink component.Sink, events ...event.Event) {
	t.Helper()
	refused, err := transact(t.Context(), sink, events...)
	require.NoError(t, err)
	require.Empty(t, refused)
}

func failProduce(topic string, err *kerr.Error, count int) kfake.Fault {
	return kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: err, Count: count}
}

func TestHeadersChooseTopicKeyPartitionAndTime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(8, "logs-web", "other"))
	sink := openSink(t, c, "kafka.topic = logs-%{app}", "defaultPartitionId = 2", "partitionIdHeader = p",
		"timestampHeader = at", "header.app = origin", "header.absent = none", "topicHeader = to")
	mustWrite(t, sink,
		event.NewText("plain", map[string]string{"app": "web", "key": "k", "at": "1709622489123"}),
		event.Event{Headers: event.Headers{{Key: "to", Value: "other"}, {Key: "p", Value: "7"}, {Key: "at", Value: "soon"}}})

	plain, routed := c.records("logs-web")[0], c.records("other")[0]
	assert.Equal(t, "plain", string(plain.Value))
	assert.Equal(t, "k", string(plain.Key))
	assert.EqualValues(t, 2, plain.Partition)
	assert.EqualValues(t, 1709622489123, plain.Timestamp.UnixMilli())
	assert.Equal(t, []kgo.RecordHeader{{Key: "origin", Value: []byte("web")}}, plain.Headers)
	assert.EqualValues(t, 7, routed.Partition)
	assert.Nil(t, routed.Key)
	assert.Equal(t, []byte{}, routed.Value, "an empty body is no tombstone")
	assert.WithinDuration(t, time.Now(), routed.Timestamp, time.Hour)
}

func TestAHeaderIsNotObeyedWithoutAllowTopicOverride(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs", "other"))
	mustWrite(t, openSink(t, c, "allowTopicOverride = false"), withHeader("a", "topic", "other"))
	assert.Equal(t, []string{"a"}, c.values("logs"))
}

func TestKeysLandWhereJavaPutsThemAndSingleEventsAreSpread(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(10, "logs", "trickle"))
	sink := openSink(t, c)
	// Java's murmur2 gives -973932308 and -790332482, of which it drops the sign bit.
	mustWrite(t, sink, withHeader("", "key", "21"), withHeader("", "key", "foobar"))
	partitions := map[string]int32{}
	for _, r := range c.records("logs") {
		partitions[string(r.Key)] = r.Partition
	}
	assert.Equal(t, map[string]int32{"21": (1<<31 - 973932308) % 10, "foobar": (1<<31 - 790332482) % 10}, partitions)

	for range 10 {
		mustWrite(t, sink, withHeader("", "topic", "trickle"))
	}
	for _, p := range c.PartitionInfos("trickle") {
		assert.EqualValues(t, 1, p.HighWatermark)
	}
}

func TestFlumesFormatIsOneBareAvroEvent(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	mustWrite(t, openSink(t, c, "useFlumeEventFormat = true"), withHeader("body", "k", "v"), event.Event{})
	assert.Equal(t, []string{"\x02\x02k\x02v\x00\x08body", "\x00\x00"}, c.values("logs"))
}

func TestProducerSettingsReachTheWire(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]struct {
		acks       int32
		codec      uint8
		idempotent bool
	}{
		"": {-1, 0, true},
		"requiredAcks = 1\nkafka.producer.compression.type = gzip":                          {1, 1, false},
		"kafka.producer.acks = -1\nkafka.producer.compression.type = Snappy":                {-1, 2, true},
		"kafka.producer.acks = 0\nkafka.producer.compression.type = lz4":                    {0, 3, false},
		"kafka.producer.enable.idempotence = false\nkafka.producer.compression.type = zstd": {-1, 4, false},
	} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"))
			var acks atomic.Int32
			c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1, When: func(req kmsg.Request) bool {
				acks.Store(int32(req.(*kmsg.ProduceRequest).Acks))
				return true
			}})
			mustWrite(t, openSink(t, c, keys), eventsOf(strings.Repeat("a", 999))...)
			eventually(t, "the record arrives", func() bool { return c.count("logs") == 1 })
			r := c.records("logs")[0]
			assert.Equal(t, want.acks, acks.Load())
			assert.Equal(t, want.codec, r.Attrs.CompressionType())
			assert.Equal(t, want.idempotent, r.ProducerID >= 0)
		})
	}
}

func TestIdempotenceIsDisabledForAnOldMessageFormat(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.Fault(failProduce("logs", kerr.UnsupportedForMessageFormat, 1))
	mustWrite(t, openSink(t, c), eventsOf("a")...)
	assert.Negative(t, c.records("logs")[0].ProducerID)
}

func TestIdempotenceIsDisabledForAClusterThatForbidsIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, TopLevel: true, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	_, err := transact(t.Context(), openSink(t, c, "kafka.producer.enable.idempotence = true"), eventsOf("demanded")...)
	require.ErrorIs(t, err, kerr.ClusterAuthorizationFailed)
	mustWrite(t, openSink(t, c), eventsOf("a", "b")...)
	assert.Equal(t, []string{"a", "b"}, c.values("logs"))
}

func TestEventsThatCanNeverBeWrittenAreRefused(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ header, value, reason string }{
		"a partition that is not a number": {"p", "seven", "not a partition number"},
		"a negative partition":             {"p", "-1", "not a partition number"},
		"a partition beyond the last":      {"p", "1", "partition 1"},
		"an illegal topic":                 {"topic", "a b\n", `"a b\n" is not a valid topic name`},
		"a missing topic":                  {"topic", "nowhere", "topic nowhere: the topic does not exist"},
		"a topic that wants keys":          {"topic", "compacted", "INVALID_RECORD"},
		"a forbidden topic":                {"topic", "secret", "TOPIC_AUTHORIZATION_FAILED"},
		"a topic that may not be seen":     {"topic", "hidden", "TOPIC_AUTHORIZATION_FAILED"},
		"an old topic that wants keys":     {"topic", "old", "CORRUPT_MESSAGE"},
		"a topic of Kafka's own":           {"topic", "internal", "INVALID_TOPIC"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs", "compacted", "internal", "secret", "hidden", "old"))
			c.Fault(failProduce("secret", kerr.TopicAuthorizationFailed, -1), failProduce("old", kerr.CorruptMessage, -1),
				kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: "hidden", Err: kerr.TopicAuthorizationFailed, Count: -1})
			c.Fault(failProduce("compacted", kerr.InvalidRecord, -1), failProduce("internal", kerr.InvalidTopicException, -1))
			sink := openSink(t, c, "partitionIdHeader = p", "kafka.producer.max.block.ms = 50")
			for range 2 {
				refused, err := transact(t.Context(), sink, event.NewText("a", nil), withHeader("bad", tc.header, tc.value), event.NewText("b", nil))
				require.NoError(t, err)
				require.Len(t, refused, 1)
				assert.Contains(t, refused["bad"], tc.reason)
			}
			assert.Equal(t, []string{"a", "b", "a", "b"}, c.values("logs"))
		})
	}
}

func TestAMissingTopicIsUsedOnceItIsCreated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	sink := openSink(t, c, "kafka.producer.max.block.ms = 0")
	refused, err := transact(t.Context(), sink, withHeader("early", "topic", "late"))
	require.NoError(t, err)
	require.Len(t, refused, 1)
	require.NoError(t, c.CreateTopic("late", 1, nil))
	eventually(t, "the topic is noticed", func() bool {
		refused, err := transact(t.Context(), sink, withHeader("a", "topic", "late"))
		return err == nil && len(refused) == 0
	})
	assert.Equal(t, []string{"a"}, c.values("late"))
}

func TestBrokersMayCreateTopics(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.AllowAutoTopicCreation())
	mustWrite(t, openSink(t, c), event.NewText("a", nil), withHeader("b", "topic", "other"))
	assert.Equal(t, []string{"a"}, c.values("logs"))
	assert.Equal(t, []string{"b"}, c.values("other"))
}

func TestAnOperatorsMistakeFailsTheWriteAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ keys, want string }{
		"the sink's topic is missing":       {"kafka.topic = nowhere", "topic nowhere: the topic does not exist"},
		"its dated topic is missing":        {"kafka.topic = logs-%Y", "topic logs-2024: the topic does not exist"},
		"its partition is missing":          {"kafka.topic = secret\ndefaultPartitionId = 3", "partition 3"},
		"it may not write":                  {"kafka.topic = secret", "TOPIC_AUTHORIZATION_FAILED"},
		"its clock is wrong":                {"kafka.topic = strict", "INVALID_TIMESTAMP"},
		"too few replicas are left in sync": {"kafka.topic = thin\nkafka.producer.retries = 0", "NOT_ENOUGH_REPLICAS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "secret", "strict", "thin"), kfake.SeedTopics(4, "other"))
			c.Fault(failProduce("secret", kerr.TopicAuthorizationFailed, -1), failProduce("strict", kerr.InvalidTimestamp, -1),
				failProduce("thin", kerr.NotEnoughReplicas, -1))
			sink := openSink(t, c, tc.keys, "kafka.producer.max.block.ms = 50")
			for range 4 {
				_, err := transact(t.Context(), sink, withHeader("a", "topic", "other"), withHeader("b", "topic", "other"), withHeader("c", "timestamp", "1719622489123"))
				require.ErrorContains(t, err, tc.want)
			}
			assert.LessOrEqual(t, c.count("other"), 1)
		})
	}
}

func TestATransientErrorIsRetriedWithoutDuplicates(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.Fault(failProduce("logs", kerr.NotEnoughReplicas, 1), failProduce("logs", kerr.RequestTimedOut, 1))
	mustWrite(t, openSink(t, c), eventsOf(numbered(0, 10)...)...)
	assert.Equal(t, numbered(0, 10), c.values("logs"))
}

func TestAWriteThatIsNeverAcknowledgedFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.Fault(failProduce("logs", kerr.NotEnoughReplicas, -1))
	_, err := transact(t.Context(), openSink(t, c, "kafka.producer.delivery.timeout.ms = 200"), eventsOf("a")...)
	require.ErrorContains(t, err, "did not acknowledge a write within 200ms")
}

func TestAWriteToAHungBrokerEndsWithItsContext(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	sink := openSink(t, c, "kafka.producer.delivery.timeout.ms = 3600000", "kafka.producer.request.timeout.ms = 900000")
	mustWrite(t, sink, eventsOf("a")...)
	c.hang()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := transact(ctx, sink, eventsOf("b")...)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestBatchesShrinkToWhatATopicTakes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	require.NoError(t, c.CreateTopic("logs", 1, map[string]string{"max.message.bytes": "3000"}))
	sink := openSink(t, c)
	mustWrite(t, sink, eventsOf(numbered(1000, 3000)...)...)
	refusals := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1, When: func(req kmsg.Request) bool {
		return len(req.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) > 3000
	}})
	mustWrite(t, sink, eventsOf(numbered(3000, 5000)...)...)
	assert.Equal(t, numbered(1000, 5000), c.values("logs"))
	assert.Zero(t, refusals.Hits())
}

func TestATransactionLargerThanARoundKeepsItsOrder(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	mustWrite(t, openSink(t, c), eventsOf(numbered(0, 20000)...)...)
	assert.Equal(t, numbered(0, 20000), c.values("logs"))
}

func TestARefusalGoesToItsOwnBatchAndSaysWhoRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs", "compacted"))
	c.Fault(failProduce("compacted", kerr.InvalidRecord, -1))
	sink := openSink(t, c)
	events := []event.Event{withHeader("by the broker", "topic", "compacted"), withHeader("by the sink", "topic", "a b"), {}}
	var batches []*component.Batch
	for i := range events {
		batches = append(batches, component.NewBatch(events[i:i+1], nil))
		require.NoError(t, sink.Write(t.Context(), batches[i]))
	}
	require.NoError(t, sink.(component.Syncer).Sync(t.Context()))
	for i, byDestination := range []bool{true, false} {
		refusals := batches[i].Outcome().Refusals
		require.Len(t, refusals, 1)
		assert.Equal(t, events[i], refusals[0].Event)
		assert.Equal(t, byDestination, refusals[0].ByDestination)
	}
	assert.Empty(t, batches[2].Outcome().Refusals)
}

func TestATopicThatRefusesEverythingEmptiesNoChannel(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	fault := c.Fault(failProduce("logs", kerr.InvalidRecord, -1))
	a := startAgent(t, kafkaAt("sinks.out", c, "kafka.topic = logs"))
	a.put(eventsOf(numbered(0, 150)...)...)
	a.awaitState("out", component.StateError)
	assert.Empty(t, a.deadLetters())
	fault.Remove()
	eventually(t, "all arrive", func() bool { return c.count("logs") == 150 })
}

func TestQuotaThrottlingDoesNotCauseATimeout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.ControlKey(kmsg.Produce.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.ProduceResponse)
		resp.ThrottleMillis = 1500
		resp.Topics = []kmsg.ProduceResponseTopic{{Topic: "logs", TopicID: req.(*kmsg.ProduceRequest).Topics[0].TopicID, Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}
		return resp, nil, true
	})
	mustWrite(t, openSink(t, c, "kafka.producer.delivery.timeout.ms = 1000", "kafka.producer.enable.idempotence = false"), eventsOf("throttled", "next")...)
	assert.Equal(t, []string{"next"}, c.values("logs"))
}
