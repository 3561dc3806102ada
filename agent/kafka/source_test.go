package kafka_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
)

func readLogs(c *cluster, keys ...string) string {
	return kafkaAt("sources.in", c, append([]string{"kafka.topics = logs", fastHeartbeat}, keys...)...)
}

func TestEventsGetOriginHeaders(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(2, "logs"))
	at := time.UnixMilli(1709622489123)
	c.produce(&kgo.Record{Topic: "logs", Partition: 1, Timestamp: at}, &kgo.Record{
		Topic: "logs", Partition: 1, Timestamp: at.Add(time.Millisecond), Key: []byte("k"), Value: []byte("body"),
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}, {Key: "other"}, {Key: "trace", Value: []byte("2")}},
	})
	a := startAgent(t, readLogs(c, fromStart, "topicHeader = from", "header.id = trace", "batchDurationMillis = 3600000"))
	events := a.out.await(t, 2)
	assert.Equal(t, []string{"", "body"}, bodiesOf(events))
	assert.Equal(t, map[string]string{"timestamp": "1709622489123", "from": "logs", "partition": "1", "offset": "0"}, events[0].Headers.Map())
	assert.Equal(t, map[string]string{"timestamp": "1709622489124", "from": "logs", "partition": "1", "offset": "1", "key": "k", "id": "2"},
		events[1].Headers.Map())
}

func TestARecordThatIsNotInFlumesFormatIsDeliveredRaw(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "\x02\x0coffset\x08mine\x00\x08good", `{"not":"avro"}`, "\x00\x02a and more")
	a := startAgent(t, readLogs(c, fromStart, "useFlumeEventFormat = true", "setTopicHeader = false"))
	events := a.out.await(t, 3)
	assert.Equal(t, []string{"good", `{"not":"avro"}`, "\x00\x02a and more"}, bodiesOf(events))
	assert.Equal(t, "mine", events[0].Headers.Map()["offset"], "an event's own headers stay")
	assert.Len(t, events[0].Headers, 3)
	assert.Equal(t, "true", events[1].Headers.Map()["kafka.malformed"])
	assert.EqualValues(t, 2, a.status("in").Counts["KafkaMalformedCount"])
}

func TestLatestIsCommittedBeforeAnyRecordIsRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(2, "logs"))
	c.fill("logs", "old", "old", "old")
	first := startAgent(t, readLogs(c))
	eventually(t, "the start is committed", func() bool { return c.committed() == 3 })
	first.stop()

	c.fill("logs", "new", "new")
	second := startAgent(t, readLogs(c))
	assert.Equal(t, []string{"new", "new"}, bodiesOf(second.out.await(t, 2)))
	assert.Empty(t, first.out.all())
}

func TestAPatternMatchesWholeNamesAndReadsNewTopicsFromTheirStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "app-1", "app-test", "my-app-2"))
	c.fill("app-1", "old")
	a := startAgent(t, readLogs(c, `kafka.topics.regex = app-(?!test)\p{Alnum}++`, "kafka.consumer.metadata.max.age.ms = 100"))
	eventually(t, "the start is committed", func() bool { return c.committed() == 1 })
	require.NoError(t, c.CreateTopic("app-2", 1, nil))
	for _, topic := range []string{"app-test", "my-app-2", "app-1", "app-2"} {
		c.fill(topic, topic)
	}
	assert.ElementsMatch(t, []string{"app-1", "app-2"}, bodiesOf(a.out.await(t, 2)))

	require.NoError(t, c.DeleteTopic("app-2"))
	c.fill("app-1", "after")
	assert.Equal(t, "after", bodiesOf(a.out.await(t, 3))[2])
}

func TestAListedTopicIsReadOnceItExists(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.AllowAutoTopicCreation())
	a := startAgent(t, readLogs(c, "kafka.consumer.allow.auto.create.topics = false"))
	a.awaitState("in", component.StateStart)
	assert.Contains(t, a.log.String(), "condition=kafka_topic_missing")
	require.NoError(t, c.CreateTopic("logs", 1, nil))
	c.fill("logs", "first")
	assert.Equal(t, []string{"first"}, bodiesOf(a.out.await(t, 1)))
}

func TestOffsetResetNoneFailsWithoutAnOffset(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a")
	a := startAgent(t, readLogs(c, "kafka.consumer.auto.offset.reset = none"))
	a.awaitCount("in", "RestartCount", 1)
	assert.Contains(t, a.log.String(), "auto.offset.reset = none")
	assert.Empty(t, a.out.all())
}

func TestAnOffsetThatHasExpiredResumesAtTheOldest(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	first := startAgent(t, readLogs(c))
	eventually(t, "the start is committed", func() bool { return c.committed() == 0 })
	first.stop()
	c.fill("logs", "expired", "kept")
	require.NoError(t, c.DeleteRecords("logs", 0, 1))
	assert.Equal(t, []string{"kept"}, bodiesOf(startAgent(t, readLogs(c)).out.await(t, 1)))
}

func TestAFullChannelHoldsBackOffsetsButNotTheGroup(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(2, "logs"))
	c.fill("logs", numbered(0, 200)...)
	keys := readLogs(c, fromStart, "batchSize = 10", "kafka.consumer.max.poll.interval.ms = 2000")
	full := startAgent(t, keys, "sinks =", "channels.mid.capacity = 30", "channels.mid.transactionCapacity = 10")
	eventually(t, "the channel is full", func() bool { return full.status("mid").Fill.Events > 20 })

	other := startAgent(t, keys)
	other.out.await(t, 70)
	full.stop()
	c.awaitCommitted(t, 200)
	other.stop()

	saved := startAgentIn(t, full.stateDir)
	eventually(t, "every event arrives", func() bool {
		got := bodiesOf(append(saved.out.all(), other.out.all()...))
		return len(slices.Compact(slices.Sorted(slices.Values(got)))) == 200
	})
}

func TestAStuckSourceStopsFetching(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	for i := range 100 {
		c.fill("logs", numbered(10*i, 10*i+10)...)
	}
	fetches := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	beats := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Observe: true, Count: -1})
	runSource(t, buildSource(t, c, "kafka.consumer.fetch.max.bytes = 1").it).accept("0")
	require.NoError(t, beats.Wait(t.Context(), beats.Hits()+10))
	assert.LessOrEqual(t, fetches.Hits(), 8)
}

func TestAGroupIsSharedWithAMemberThatOnlyKnowsRange(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(2, "logs"))
	c.newClient(kgo.ConsumerGroup("flume"), kgo.ConsumeTopics("logs"), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(50*time.Millisecond))
	c.awaitMembers(1)
	a := startAgent(t, readLogs(c, fromStart))
	c.awaitMembers(2)
	c.fill("logs", "a", "b")
	a.out.await(t, 1)
	a.stop()
	assert.Len(t, a.out.all(), 1)
}

func TestAStaticMemberRestartsWithoutARebalance(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	keys := readLogs(c, fromStart, "kafka.consumer.group.instance.id = one", "kafka.consumer.session.timeout.ms = 120000")
	c.fill("logs", "a")
	first := startAgent(t, keys)
	first.out.await(t, 1)
	first.stop()
	require.Len(t, c.GroupInfo("flume").Members, 1)
	c.fill("logs", "b")
	assert.Equal(t, []string{"b"}, bodiesOf(startAgent(t, keys).out.await(t, 1)))
}

func TestReadCommittedLeavesOutAbortedRecords(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	writer := c.newClient(kgo.TransactionalID("writer"))
	require.NoError(t, writer.BeginTransaction())
	require.NoError(t, writer.ProduceSync(t.Context(), &kgo.Record{Topic: "logs", Value: []byte("aborted")}).FirstErr())
	require.NoError(t, writer.EndTransaction(t.Context(), kgo.TryAbort))
	c.fill("logs", "kept")
	a := startAgent(t, readLogs(c, fromStart, "kafka.consumer.isolation.level = read_committed"))
	assert.Equal(t, []string{"kept"}, bodiesOf(a.out.await(t, 1)))
}

func TestASourceRejoinsAGroupThatDroppedIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	a := startAgent(t, readLogs(c, fromStart))
	c.awaitMembers(1)
	dropped := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, TopLevel: true, Err: kerr.IllegalGeneration})
	require.NoError(t, dropped.Wait(t.Context(), 1))
	c.fill("logs", "a")
	a.out.await(t, 1)
	eventually(t, "the offset is committed", func() bool { return c.committed() == 1 })
	assert.Zero(t, a.status("in").Counts["RestartCount"])
}
