package kafka_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/millrace/agent/component"
)

// lost returns the events that the component has lost, by reason.
func (p *builtComponent[T]) lost() map[string]int64 {
	events := map[string]int64{}
	for _, loss := range p.health.Losses() {
		events[loss.Reason] = loss.Events
	}
	return events
}

func (c *cluster) recreate(topic string, bodies ...string) {
	c.t.Helper()
	require.NoError(c.t, c.DeleteTopic(topic))
	require.NoError(c.t, c.CreateTopic(topic, 1, nil))
	var records []*kgo.Record
	for _, body := range bodies {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(body)})
	}
	// A client that knew the old topic does not write to the new.
	require.NoError(c.t, c.newClient().ProduceSync(c.t.Context(), records...).FirstErr())
}

func TestARecreatedTopicIsReadFromItsBeginning(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		keys    string
		stopped bool
	}{
		"listed":                     {},
		"matched by a pattern":       {keys: "kafka.topics.regex = l.*"},
		"with cooperative rebalance": {keys: "kafka.consumer.partition.assignment.strategy = CooperativeStickyAssignor"},
		"while the agent is stopped": {stopped: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"))
			a := startAgent(t, readLogs(c, tc.keys))
			c.awaitCommitted(t, 0)
			c.fill("logs", numbered(0, 10)...)
			c.awaitCommitted(t, 10)
			want := numbered(0, 25)
			if tc.stopped {
				a.stop()
			}
			c.recreate("logs", want[10:]...)
			if tc.stopped {
				a, want = startAgentIn(t, a.stateDir, readLogs(c)), want[10:]
			}
			assert.Equal(t, want, bodiesOf(a.out.await(t, len(want))))
		})
	}
}

func TestWithoutTopicIDsVanishedOffsetsMeanARecreatedTopic(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.MaxVersions(kversion.V2_7_0()))
	c.fill("logs", "old")
	out := runSource(t, buildSource(t, c).it)
	out.accept("old")(nil)
	c.awaitCommitted(t, 1)
	c.recreate("logs", "first")
	out.accept("first")
}

func TestAnOffsetOfAnEarlierTopicIsNotUsed(t *testing.T) {
	t.Parallel()
	for metadata, want := range map[string]string{
		"millrace/1 cluster=here topic=AAAAAAAAAAAAAAAAAAAAAQ":     "a",
		"millrace/1 cluster=mirrored topic=AAAAAAAAAAAAAAAAAAAAAQ": "b",
		"millrace/1 cluster=here topic=AAAAAAAAAAAAAAAAAAAAAA":     "b",
		"millrace/1 cluster=here topic=?":                          "b",
		"":                                                         "b",
	} {
		c := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.ClusterID("here"))
		c.fill("logs", "a", "b")
		stored := kadm.Offsets{}
		stored.Add(kadm.Offset{Topic: "logs", At: 1, LeaderEpoch: -1, Metadata: metadata})
		require.NoError(t, kadm.NewClient(c.client).CommitAllOffsets(t.Context(), "flume", stored))
		runSource(t, buildSource(t, c).it).accept(want)
	}
}

func TestLatestReadsAllOfAPartitionThatWasAddedDuringAStop(t *testing.T) {
	t.Parallel()
	const fixture = `{"version":1,"cluster":"here","group":"flume","subscription":"logs","topics":{"logs":{"id":"AAAAAAAAAAAAAAAAAAAAAA","partitions":1}}}`
	c := newCluster(t, kfake.SeedTopics(2, "logs"), kfake.ClusterID("here"))
	c.fill("logs", "old", "new")
	a := startAgentIn(t, stateDirWithTopics(t, c, fixture), readLogs(c))
	c.awaitCommitted(t, 2)
	assert.Equal(t, []string{"new"}, bodiesOf(a.out.all()))
}

func TestExpiredRecordsAreCounted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	for _, body := range numbered(0, 10) {
		c.fill("logs", body)
	}
	p := buildSource(t, c)
	out := runSource(t, p.it)
	out.accept("0")(nil)
	unsafe := out.accept("1")
	out.close()
	require.NoError(t, c.DeleteRecords("logs", 0, 9))

	out = runSource(t, p.it)
	out.accept("9")(nil)
	assert.Equal(t, map[string]int64{"kafka_expired": 7}, p.lost())
	unsafe(component.ErrDiscarded)
	c.awaitCommitted(t, 10)
	eventually(t, "the discarded one counts too", func() bool { return p.lost()["kafka_expired"] == 8 })
}

func TestADeletedTopicIsALossAndACondition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a")
	p := buildSource(t, c)
	done := runSource(t, p.it).accept("a")
	require.NoError(t, c.DeleteTopic("logs"))
	done(component.ErrDiscarded)
	eventually(t, "it is reported", func() bool { return p.lost()["kafka_topic_deleted"] == 1 && p.has("kafka_topic_missing") })
	require.NoError(t, c.CreateTopic("logs", 1, nil))
	eventually(t, "it is cleared", func() bool { return len(p.health.Conditions()) == 0 })
}

func TestAStartingBrokerDoesNotMakeTopicsLookDeleted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		resp := req.ResponseKind().(*kmsg.MetadataResponse)
		resp.Topics = []kmsg.MetadataResponseTopic{{Topic: new("logs"), ErrorCode: kerr.UnknownTopicOrPartition.Code}}
		return resp, nil, true
	})
	p := buildSource(t, c)
	require.Error(t, p.it.Open(t.Context()))
	assert.False(t, p.has("kafka_topic_missing"))
}

func TestStaleMetadataDoesNotMakeATopicLookDeleted(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"listed": "", "matched by a pattern": "kafka.topics.regex = l.*"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"))
			c.fill("logs", "a")
			p := buildSource(t, c, keys, "kafka.consumer.metadata.max.age.ms = 1000")
			out := runSource(t, p.it)
			inFlight := out.accept("a")
			stale, err := new(kmsg.NewMetadataRequest()).RequestWith(t.Context(), c.client)
			require.NoError(t, err)
			var responses atomic.Int64
			const staleResponses = 6
			c.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
				if responses.Add(1) < staleResponses {
					c.KeepControl()
				} else {
					c.DropControl()
				}
				resp := req.ResponseKind().(*kmsg.MetadataResponse)
				resp.Brokers, resp.ClusterID = stale.Brokers, stale.ClusterID
				for _, asked := range req.(*kmsg.MetadataRequest).Topics {
					resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{
						Topic: asked.Topic, TopicID: asked.TopicID, ErrorCode: kerr.UnknownTopicOrPartition.Code,
					})
				}
				return resp, nil, true
			})
			eventually(t, "the broker catches up", func() bool { return responses.Load() >= staleResponses })
			c.fill("logs", "b")
			out.accept("b")(nil)
			inFlight(nil)
			c.awaitCommitted(t, 2)
			assert.Empty(t, p.lost())
		})
	}
}

func TestAnOffsetBeyondTheLogGoesBackToItsStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a")
	stored := kadm.Offsets{}
	stored.AddOffset("logs", 0, 50, -1)
	require.NoError(t, kadm.NewClient(c.client).CommitAllOffsets(t.Context(), "flume", stored))
	p := buildSource(t, c)
	runSource(t, p.it).accept("a")(nil)
	c.awaitCommitted(t, 1)
	assert.Contains(t, p.lost(), "kafka_truncated")
}

func TestOffsetsPassTransactionMarkers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	writer := c.newClient(kgo.TransactionalID("writer"))
	require.NoError(t, writer.BeginTransaction())
	require.NoError(t, writer.ProduceSync(t.Context(), &kgo.Record{Topic: "logs", Value: []byte("a")}).FirstErr())
	require.NoError(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	runSource(t, buildSource(t, c).it).accept("a")(nil)
	c.awaitCommitted(t, 2)
}

func TestABatchThatCannotBeDecodedIsSkipped(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "before")
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: 1, LastOffsetDelta: 2, NumRecords: 3,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Records: []byte("this is not gzip"),
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	req := kmsg.NewProduceRequest()
	req.Acks, req.Topics = -1, []kmsg.ProduceRequestTopic{{
		Topic: "logs", TopicID: c.TopicInfo("logs").TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: raw}},
	}}
	resp, err := req.RequestWith(t.Context(), c.client.SeedBrokers()[0])
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	c.fill("logs", "after")

	p := buildSource(t, c)
	out := runSource(t, p.it)
	out.accept("before")
	out.accept("after")
	assert.Equal(t, map[string]int64{"kafka_damaged_batch": 3}, p.lost())
}

func TestAChannelKeepsEventsWithTheirSourcesWhenItsTopicRefusesThemAll(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	fault := c.Fault(failProduce("logs", kerr.InvalidRecord, -1))
	p := openChannel(t, c, "parseAsFlumeEvent = false")
	for event := range slices.Chunk(eventsOf(numbered(0, 100)...), 1) {
		require.ErrorIs(t, put(t, p.it, event...), component.ErrNeverFits)
	}
	err := put(t, p.it, eventsOf("kept")...)
	require.ErrorIs(t, err, kerr.InvalidRecord)
	require.NotErrorIs(t, err, component.ErrNeverFits)
	eventually(t, "it is failing", func() bool { return p.has("kafka_write") })
	fault.Remove()
	require.NoError(t, put(t, p.it, eventsOf("kept")...))
}
