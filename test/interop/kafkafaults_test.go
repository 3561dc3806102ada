//go:build interop

package interop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A kafkaCluster is a broker of any version, which the test uses through franz-go.
type kafkaCluster struct {
	addr        string
	ours        launcher
	hasTopicIDs bool
}

func (r kafkaRig) cluster() kafkaCluster { return kafkaCluster{r.Addr(broker.Plaintext), r.ours, true} }

// TestOldKafka runs the oldest version that the manual names, and the last without topic ids.
func TestOldKafka(t *testing.T) {
	millrace := buildMillrace(t)
	for _, version := range []string{"1.0.2", "2.7.2"} {
		t.Run(version, func(t *testing.T) {
			b, err := broker.StartOld(t.Context(), t.TempDir(), version)
			require.NoError(t, err)
			t.Cleanup(b.Close)
			c := kafkaCluster{addr: b.Addr, ours: func(conf string, defines []string) (anyAgent, error) {
				return millrace.Launch(conf, append(defines, agentproc.Monitored()...)...)
			}}
			t.Run("MessageFormat0.10", c.oldMessageFormat)
			t.Run("RecreatedTopic", c.recreatedTopic)
			t.Run("ExpiredRecords", c.expiredRecords)
			t.Run("LateRollback", c.lateRollback)
			t.Run("RecordWithoutAKey", c.recordWithoutAKey)
		})
	}
}

func (c kafkaCluster) client(t *testing.T) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addr), kgo.DisableIdempotentWrite(), kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(50))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func (c kafkaCluster) admin(t *testing.T) *kadm.Client {
	t.Helper()
	return kadm.NewClient(c.client(t))
}

func (c kafkaCluster) createTopic(t *testing.T, settings keys) string {
	t.Helper()
	topic, configs, admin := notInTopicNames.ReplaceAllString(t.Name(), "-"), map[string]*string{}, c.admin(t)
	for name, value := range settings {
		configs[name] = &value
	}
	// An earlier topic of that name may still be being deleted.
	eventually(t, "the topic", func() (bool, error) {
		_, err := admin.CreateTopic(t.Context(), 1, 1, configs, topic)
		return err == nil, nil
	})
	return topic
}

func (c kafkaCluster) write(t *testing.T, topic string, events []event.Event) {
	t.Helper()
	var records []*kgo.Record
	for _, e := range events {
		records = append(records, &kgo.Record{Topic: topic, Value: e.Body})
	}
	require.NoError(t, c.client(t).ProduceSync(t.Context(), records...).FirstErr())
}

func (c kafkaCluster) awaitOffset(t *testing.T, topic string, want int64) {
	t.Helper()
	admin := c.admin(t)
	eventually(t, fmt.Sprint("offset ", want), func() (bool, error) {
		offsets, _ := admin.FetchOffsets(t.Context(), topic) // the group may not exist yet
		offset, ok := offsets.Lookup(topic, 0)
		return ok && offset.At == want, nil
	})
}

// source reads from the latest offset, in a group that is named after the topic.
func (c kafkaCluster) source(topic string) keys {
	return keys{"type": "kafka", "kafka.bootstrap.servers": c.addr, "kafka.topics": topic, "kafka.consumer.group.id": topic}
}

func (c kafkaCluster) sink(topic string) keys {
	return keys{"type": "kafka", "kafka.bootstrap.servers": c.addr, "kafka.topic": topic}
}

func (c kafkaCluster) recreatedTopic(t *testing.T) {
	topic, end, events := c.createTopic(t, nil), newOutlet(t), numbered(2500)
	agent := runFlows(t, c.ours, map[string]flume.Flow{"take": {Source: c.source(topic), Sink: end.sink()}})
	c.awaitOffset(t, topic, 0)
	c.write(t, topic, events[:1000])
	c.awaitOffset(t, topic, 1000)
	_, err := c.admin(t).DeleteTopic(t.Context(), topic)
	require.NoError(t, err)
	c.write(t, c.createTopic(t, nil), events[1000:])
	agent.awaitLog(t, "a topic was deleted")
	var got []string
	eventually(t, "the new topic's records, in order", func() (bool, error) {
		got = bodiesOf(end.Events())
		return len(got) >= len(events) && slices.Equal(got[len(got)-1500:], bodiesOf(events[1000:])), nil
	})
	if c.hasTopicIDs { // without them, some can be read before the deletion is noticed
		assert.Equal(t, bodiesOf(events), got)
	}
}

func (c kafkaCluster) expiredRecords(t *testing.T) {
	for _, role := range []string{"source", "channel"} {
		t.Run(role, func(t *testing.T) {
			topic, end, events := c.createTopic(t, nil), newOutlet(t), numbered(1000)
			flow := flume.Flow{Source: c.source(topic), Sink: end.sink()}
			if role == "channel" {
				flow.Source, flow.Channel = fromClient(), c.sink(topic)
				flow.Channel["kafka.consumer.group.id"], flow.Channel["parseAsFlumeEvent"] = topic, "false"
			}
			agent := runFlows(t, c.ours, map[string]flume.Flow{"take": flow})
			c.awaitOffset(t, topic, 0)
			require.NoError(t, agent.Stop(t.Context()))
			c.write(t, topic, events)
			before := kadm.Offsets{}
			before.AddOffset(topic, 0, 900, -1)
			_, err := c.admin(t).DeleteRecords(t.Context(), before)
			require.NoError(t, err)

			agent = runConf(t, c.ours, agent.conf)
			assert.Equal(t, bodiesOf(events[900:]), bodiesOf(end.await(t, 100)))
			agent.awaitLog(t, `kafka_expired\W+events\W+900\b`)
		})
	}
}

func (c kafkaCluster) oldMessageFormat(t *testing.T) {
	topic, end, events := c.createTopic(t, keys{"message.format.version": "0.10.2"}), newOutlet(t), numbered(100)
	withHeaders := c.sink(topic)
	withHeaders["header.id"] = "id"
	agent := runFlows(t, c.ours, map[string]flume.Flow{
		"put":     {Source: fromClient(), Sink: c.sink(topic)},
		"headers": {Source: fromClient(), Sink: withHeaders},
		"take":    {Source: c.source(topic), Sink: end.sink()},
	})
	c.awaitOffset(t, topic, 0)
	agent.send(t, "put", events)
	assert.Equal(t, bodiesOf(events), bodiesOf(end.await(t, len(events))))
	agent.send(t, "headers", []event.Event{event.NewText("", keys{"id": "1"})})
	agent.awaitLog(t, `is failing.*message format 0\.10\.2.* has no record headers`)
}

func (c kafkaCluster) recordWithoutAKey(t *testing.T) {
	topic := c.createTopic(t, keys{"cleanup.policy": "compact"})
	agent := runFlows(t, c.ours, map[string]flume.Flow{"put": {Source: fromClient(), Sink: c.sink(topic)}})
	agent.send(t, "put", []event.Event{event.NewText("a", keys{"key": "a"}), event.NewText("keyless", nil), event.NewText("b", keys{"key": "b"})})
	assert.Contains(t, agent.awaitDeadLetters(t, 1), "keyless")
}

func (a kafkaAgent) awaitDeadLetters(t *testing.T, n int) (text string) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " dead letters"), func() (bool, error) {
		files, err := filepath.Glob(filepath.Join(filepath.Dir(a.conf.Path), "state", "*", "dead-letter.jsonl"))
		if err != nil || len(files) == 0 {
			return false, err
		}
		content, err := os.ReadFile(files[0])
		text = string(content)
		return strings.Count(text, "\n") == n, err
	})
	return text
}

// quota has a short timeout and a small backlog, so that it takes 20 s and not minutes.
func (r kafkaRig) quota(t *testing.T) {
	const client = "throttled"
	changes, err := r.cluster().admin(t).AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new(client)}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 100_000}},
	}})
	require.NoError(t, err)
	require.NoError(t, changes[0].Err)
	events := slices.Repeat([]event.Event{{Body: make([]byte, 500)}}, 6000)
	topic := r.newTopic(t, "topic", 1, nil)
	agent := runFlows(t, r.ours, map[string]flume.Flow{"put": {
		Source: fromClient(), Channel: keys{"type": "memory"},
		Sink: r.sink(topic, keys{"kafka.producer.client.id": client, "kafka.producer.delivery.timeout.ms": "5000"}),
	}})
	agent.send(t, "put", events)
	eventually(t, "the channel to empty", func() (bool, error) {
		m, err := agent.Metrics(t.Context())
		return m["CHANNEL.put"]["EventTakeSuccessCount"] == fmt.Sprint(len(events)), err
	})
	count, err := r.Count(t.Context(), topic)
	require.NoError(t, err)
	assert.EqualValues(t, len(events), count)
	m, err := agent.Metrics(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "0", m["SINK.put"]["RollbackCount"])
	waited, err := strconv.Atoi(m["SINK.put"]["KafkaEventSendTimer"])
	require.NoError(t, err)
	assert.Greater(t, waited, 5000, "the quota outlasted the timeout")
}

func (r kafkaRig) eventsThatCanNeverBeWritten(t *testing.T) {
	topic, secret := r.newTopic(t, "topic", 1, nil), r.newTopic(t, "secret", 1, nil)
	compacted := r.newTopic(t, "compacted", 1, keys{"cleanup.policy": "compact"})
	admin := r.cluster().admin(t)
	denial := kadm.NewACLs().Topics(secret).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll).Deny("User:" + broker.User)
	created, err := admin.CreateACLs(t.Context(), denial)
	require.NoError(t, err)
	require.NoError(t, created[0].Err)

	bad := map[string]keys{
		"TOPIC_AUTHORIZATION_FAILED": {"topic": secret},
		"INVALID_RECORD":             {"topic": compacted},
		"INVALID_TOPIC":              {"topic": "__consumer_offsets"},
		"INVALID_TIMESTAMP":          {"at": "9000000000000"},
		"partition 7":                {"shard": "7"},
	}
	var events []event.Event
	var want []string
	for reason, headers := range bad {
		events, want = append(events, event.New(nil, headers), event.NewText("after "+reason, nil)), append(want, "after "+reason)
	}
	login := access{listener: broker.SASL, properties: passwordLogin("PLAIN", broker.Password)}.keys(r.Broker, "kafka.producer.")
	sink := r.sink(topic, login, keys{"timestampHeader": "at", "partitionIdHeader": "shard"})
	agent := runFlows(t, r.ours, map[string]flume.Flow{"put": {Source: fromClient(), Sink: sink}})
	agent.send(t, "put", events)
	deadLetters := agent.awaitDeadLetters(t, len(bad))
	for reason := range bad {
		assert.Contains(t, deadLetters, reason)
	}
	assert.Equal(t, want, valuesOf(r.awaitRecords(t, topic, len(want))))
}

func (c kafkaCluster) lateRollback(t *testing.T) {
	topic, events := c.createTopic(t, nil), numbered(100)
	c.write(t, topic, events)
	channel := kafka.ChannelType().New()
	_, err := component.Build(channel, config.Properties{
		"kafka.bootstrap.servers": c.addr, "kafka.topic": topic, "kafka.consumer.group.id": topic, "parseAsFlumeEvent": "false",
	}, component.Setup{})
	require.NoError(t, err)
	require.NoError(t, channel.Open(t.Context()))
	defer func() { assert.NoError(t, channel.Close(t.Context())) }()
	consumer, err := channel.NewConsumer(nil)
	require.NoError(t, err)
	defer consumer.Close()
	take := func(n int) (bodies []string) {
		eventually(t, "the events", func() (bool, error) {
			taken, err := consumer.Take(n-len(bodies), 1<<20)
			bodies = append(bodies, bodiesOf(taken)...)
			return len(bodies) == n, err
		})
		return bodies
	}
	take(30)
	first := consumer.Detach()
	take(30)
	second := consumer.Detach()
	take(40)
	require.NoError(t, consumer.Commit())
	second.Rollback()
	require.NoError(t, first.Commit())
	c.awaitOffset(t, topic, 30)
	assert.Equal(t, bodiesOf(events[30:60]), take(30))
	require.NoError(t, consumer.Commit())
	c.awaitOffset(t, topic, 100)
}
