//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
)

// TestKafka shares one broker among all cases. Those that kill it come last.
func TestKafka(t *testing.T) {
	r := startKafkaRig(t)
	t.Run("JavaReadsKeysPartitionsHeadersAndTimes", r.javaReadsOurRecords)
	t.Run("EachCompressionWorksBothWays", r.eachCompression)
	t.Run("FlumeFormatWorksBothWays", r.flumeFormatBothWays)
	t.Run("SharesAGroupWithJavaFlume", r.sharesGroupWithJava)
	t.Run("SecuredListenersWorkBothWays", r.securedListeners)
	t.Run("RefusedLoginIsLoggedAndLosesNothing", r.refusedLogins)
	t.Run("OversizedRecordIsDeadLetteredAndTheRestArriveOnce", r.oversizedRecord)
	t.Run("EventsThatCanNeverBeWritten", r.eventsThatCanNeverBeWritten)
	t.Run("RecreatedTopic", r.cluster().recreatedTopic)
	t.Run("ExpiredRecords", r.cluster().expiredRecords)
	t.Run("LateRollback", r.cluster().lateRollback)
	t.Run("AQuotaRepeatsNothing", r.quota)
	t.Run("SourceFeedingASinkDoesNotLoop", r.doesNotLoop)
	t.Run("AgentsStartAndStopWhileTheBrokerIsDown", r.brokerDown)
	t.Run("Pipeline", r.pipelines)
}

func (r kafkaRig) javaReadsOurRecords(t *testing.T) {
	const partitions, firstTime = 7, 1_700_000_000_000
	recordKeys := []string{"", "ключ 🌊", strings.Repeat("long", 100)}
	for i := range 100 {
		recordKeys = append(recordKeys, strings.Repeat("k", i%5)+fmt.Sprint(i)) // the hash takes four bytes at a time
	}
	javaChose := r.writeKeyed(t, r.newTopic(t, "java", partitions, nil), nil, recordKeys)

	var events []event.Event
	var want []broker.Record
	for i, key := range recordKeys {
		body, trace, at := fmt.Sprint("body ", i), fmt.Sprint("größe ", i), int64(firstTime+i)
		events = append(events, event.NewText(body, keys{"key": key, "at": fmt.Sprint(at), "trace": trace, "private": "stays behind"}))
		want = append(want, broker.Record{
			Partition: javaChose[i], Timestamp: at, Key: []byte(key), Value: []byte(body),
			Headers: []broker.Header{{Key: "Trace-Id", Value: trace}},
		})
	}
	for partition := range partitions {
		events = append(events, event.New(nil, keys{"shard": fmt.Sprint(partition), "at": "1"}))
		want = append(want, broker.Record{Partition: partition, Timestamp: 1, Value: []byte{}, Headers: []broker.Header{}})
	}
	slices.SortStableFunc(want, func(a, b broker.Record) int { return a.Partition - b.Partition })
	for i := 1; i < len(want); i++ {
		if want[i].Partition == want[i-1].Partition {
			want[i].Offset = want[i-1].Offset + 1
		}
	}

	topic := r.newTopic(t, "ours", partitions, nil)
	sink := r.sink(topic, keys{"timestampHeader": "at", "header.trace": "Trace-Id", "partitionIdHeader": "shard"})
	runFlows(t, r.ours, map[string]flume.Flow{"put": {Source: fromClient(), Sink: sink}}).send(t, "put", events)
	assert.Equal(t, want, r.awaitRecords(t, topic, len(want)))
}

func (r kafkaRig) eachCompression(t *testing.T) {
	var events []event.Event
	for i := range 200 {
		events = append(events, event.NewText(fmt.Sprint(i, strings.Repeat(" compressible", 200)), nil))
	}
	for id, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} { // as Kafka numbers them
		t.Run(codec, func(t *testing.T) {
			ours, java, end := r.newTopic(t, "ours", 1, nil), r.newTopic(t, "java", 1, nil), newOutlet(t)
			r.writeKeyed(t, java, keys{"compression.type": codec}, bodiesOf(events))
			runFlows(t, r.ours, map[string]flume.Flow{
				"put":  {Source: fromClient(), Sink: r.sink(ours, keys{"kafka.producer.compression.type": codec})},
				"take": {Source: r.source(java, java), Sink: end.sink()},
			}).send(t, "put", events)

			assert.Equal(t, bodiesOf(events), valuesOf(r.awaitRecords(t, ours, len(events))))
			assert.EqualValues(t, id, r.firstRecord(t, ours).Attrs.CompressionType())
			assert.Equal(t, bodiesOf(events), bodiesOf(end.await(t, len(events))))
		})
	}
}

// firstRecord shows how a record is stored, which Java's consumer hides.
func (r kafkaRig) firstRecord(t *testing.T, topic string) *kgo.Record {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Addr(broker.Plaintext)), kgo.ConsumeTopics(topic))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fetches := client.PollRecords(ctx, 1)
	require.NoError(t, fetches.Err())
	return fetches.Records()[0]
}

// flumeFormatBothWays has each agent write through its sink and its channel, and read all four topics.
func (r kafkaRig) flumeFormatBothWays(t *testing.T) {
	events := slices.DeleteFunc(awkwardEvents(), func(e event.Event) bool { return len(e.Body) > 1<<19 }) // Kafka's limit is 1 MiB
	events = append(events, event.NewText("keyed", keys{"key": "ключ", "timestamp": "7"}))
	launchers := map[string]launcher{"java": r.java, "ours": r.ours}
	avro := keys{"useFlumeEventFormat": "true"}

	topics, ends, agents := keys{}, map[string]outlet{}, map[string]kafkaAgent{}
	for writer := range launchers {
		topics[writer+"-sink"], topics[writer+"-channel"] = r.newTopic(t, writer+"-sink", 1, nil), r.newTopic(t, writer+"-channel", 1, nil)
	}
	for name, launch := range launchers {
		flows := map[string]flume.Flow{
			"sink":    {Source: fromClient(), Sink: r.sink(topics[name+"-sink"], avro, keys{"flumeBatchSize": "1"})},
			"channel": {Source: fromClient(), Channel: r.channel(topics[name+"-channel"], "unused")},
		}
		for writer := range launchers {
			source, channel := name+"-source-from-"+writer, name+"-channel-from-"+writer
			ends[source], ends[channel] = newOutlet(t), newOutlet(t)
			flows[source] = flume.Flow{Source: r.source(topics[writer+"-sink"], source, avro), Sink: ends[source].sink()}
			flows[channel] = flume.Flow{Source: fromClient(), Channel: r.channel(topics[writer+"-channel"], channel), Sink: ends[channel].sink()}
		}
		agents[name] = runFlows(t, launch, flows)
	}
	for _, agent := range agents {
		agent.send(t, "sink", events)
		agent.send(t, "channel", events)
	}

	for writer := range launchers {
		var withOrigin []event.Event
		for i, record := range r.awaitRecords(t, topics[writer+"-sink"], len(events)) {
			headers := keys{"topic": topics[writer+"-sink"], "partition": "0", "offset": fmt.Sprint(i), "timestamp": fmt.Sprint(record.Timestamp)}
			maps.Copy(headers, events[i].Headers.Map())
			withOrigin = append(withOrigin, event.New(events[i].Body, headers))
		}
		for reader := range launchers {
			for flow, want := range map[string][]event.Event{reader + "-source-from-" + writer: withOrigin, reader + "-channel-from-" + writer: events} {
				t.Run(flow, func(t *testing.T) { requireEvents(t, want, ends[flow].await(t, len(want))) })
			}
		}
	}
}

// sharesGroupWithJava replaces Flume one agent at a time, as an operator would, including a
// rollback.
func (r kafkaRig) sharesGroupWithJava(t *testing.T) {
	topic := r.newTopic(t, "shared", 4, nil)
	join := func(launch launcher, end outlet) kafkaAgent {
		source := r.source(topic, topic, keys{"kafka.consumer.heartbeat.interval.ms": "300"})
		return runFlows(t, launch, map[string]flume.Flow{"take": {Source: source, Sink: end.sink()}})
	}
	javaEnd, ourEnd := newOutlet(t), newOutlet(t)
	values, written := bodiesOf(numbered(400)), 0
	// step writes once the group has settled, and returns how many more events each agent got.
	step := func(shares ...int) (java, ours int) {
		r.awaitShares(t, topic, shares...)
		java, ours = len(javaEnd.Events()), len(ourEnd.Events())
		r.writeKeyed(t, topic, nil, values[written:written+100])
		written += 100
		r.awaitCommitted(t, topic, topic)
		eventually(t, "the events", func() (bool, error) { return len(javaEnd.Events())+len(ourEnd.Events()) >= written, nil })
		require.ElementsMatch(t, values[:written], bodiesOf(slices.Concat(javaEnd.Events(), ourEnd.Events())))
		return len(javaEnd.Events()) - java, len(ourEnd.Events()) - ours
	}

	// The first member leads the group, so each agent assigns the other's partitions once.
	ourAgent := join(r.ours, ourEnd)
	r.awaitShares(t, topic, 4)
	javaAgent := join(r.java, javaEnd)
	java, ours := step(2, 2)
	assert.Positive(t, min(java, ours), "under our lead")

	require.NoError(t, ourAgent.Stop(t.Context()))
	_, ours = step(4)
	assert.Zero(t, ours)

	join(r.ours, ourEnd)
	java, ours = step(2, 2)
	assert.Positive(t, min(java, ours), "under Java's lead")

	require.NoError(t, javaAgent.Stop(t.Context()))
	java, _ = step(4)
	assert.Zero(t, java)
}

func (r kafkaRig) oversizedRecord(t *testing.T) {
	const limit = 10_000 // the small events exceed it together, but not alone
	var events []event.Event
	for i := range 100 {
		events = append(events, event.NewText(fmt.Sprint(i, strings.Repeat(".", 500)), nil))
	}
	oversized := strings.Repeat("x", 2*limit)
	events[49].Body = []byte(oversized)

	topic := r.newTopic(t, "small", 1, keys{"max.message.bytes": fmt.Sprint(limit)})
	agent := runFlows(t, r.ours, map[string]flume.Flow{"put": {Source: fromClient(), Sink: r.sink(topic)}})
	agent.send(t, "put", events)
	eventually(t, "the channel to empty", func() (bool, error) {
		m, err := agent.Metrics(t.Context())
		return m["CHANNEL.put"]["EventTakeSuccessCount"] == "100", err
	})
	require.NoError(t, agent.Stop(t.Context()))

	assert.Equal(t, slices.Delete(bodiesOf(events), 49, 50), valuesOf(r.awaitRecords(t, topic, 99)))
	text := []byte(agent.awaitDeadLetters(t, 1))
	var deadLetter struct{ Body, Reason string }
	require.NoError(t, json.Unmarshal(text, &deadLetter), "the file has one line")
	assert.Equal(t, oversized, deadLetter.Body)
	assert.Regexp(t, `\b20\d\d\d bytes`, deadLetter.Reason)
}

func (r kafkaRig) doesNotLoop(t *testing.T) {
	in, out := r.newTopic(t, "in", 1, nil), r.newTopic(t, "out", 1, nil)
	agent := runFlows(t, r.ours, map[string]flume.Flow{"copy": {Source: r.source(in, in), Sink: r.sink(out)}})
	values := []string{"first", "second"}
	for i := range values {
		r.writeKeyed(t, in, nil, values[i:i+1])
		r.awaitRecords(t, out, i+1)
	}
	require.NoError(t, agent.Stop(t.Context()))

	assert.Equal(t, values, valuesOf(r.awaitRecords(t, in, 0)))
	assert.Equal(t, values, valuesOf(r.awaitRecords(t, out, 0)))
	assert.Equal(t, 1, strings.Count(agent.Log(), "allowTopicOverride"), "notices")
}

// brokerDown runs a sink, a source and a channel in one agent, which is stopped and started during the outage.
func (r kafkaRig) brokerDown(t *testing.T) {
	topic, bus := r.newTopic(t, "topic", 1, nil), r.newTopic(t, "bus", 1, nil)
	sourceEnd, channelEnd := newOutlet(t), newOutlet(t)
	agent := runFlows(t, r.ours, map[string]flume.Flow{
		"put":  {Source: fromClient(), Channel: keys{"type": "file", "dataDirs": t.TempDir(), "keep-alive": "3"}, Sink: r.sink(topic)},
		"take": {Source: r.source(topic, topic, briefSession), Sink: sourceEnd.sink()},
		"bus":  {Source: fromClient(), Channel: r.channel(bus, bus, briefSession), Sink: channelEnd.sink()},
	})
	events := numbered(300)
	agent.send(t, "put", events[:100])
	agent.send(t, "bus", events[:100])
	sourceEnd.await(t, 100)
	r.awaitCommitted(t, topic, topic)
	r.awaitCommitted(t, bus, bus)

	r.Kill()
	revive := r.reviver(t)
	agent.send(t, "put", events[100:200])
	agent.awaitLog(t, "is failing")
	require.NoError(t, agent.Stop(t.Context()))

	agent = runConf(t, r.ours, agent.conf)
	agent.send(t, "put", events[200:])
	parts := []string{"sink put", "source take", "channel bus"}
	for _, part := range parts {
		agent.awaitLog(t, `is failing \(`+part+`,.*`+r.Addr(broker.Plaintext)+".*connection refused")
	}
	revive()
	for _, part := range parts {
		agent.awaitLog(t, `recovered \(`+part)
	}

	agent.send(t, "bus", events[100:])
	assert.Equal(t, bodiesOf(events), valuesOf(r.awaitRecords(t, topic, len(events))))
	assert.Equal(t, bodiesOf(events), bodiesOf(sourceEnd.await(t, len(events))))
	assert.Equal(t, bodiesOf(events), bodiesOf(channelEnd.await(t, len(events))))
}

// briefSession makes a group remove a crashed member sooner.
var briefSession = keys{"kafka.consumer.session.timeout.ms": "6000", "kafka.consumer.heartbeat.interval.ms": "500"}

// reviver returns a function that restarts the killed broker. Test cleanup calls it if the
// test has not.
func (r kafkaRig) reviver(t *testing.T) func() {
	t.Helper()
	revive := sync.OnceFunc(func() { require.NoError(t, r.Restart(context.WithoutCancel(t.Context()))) })
	t.Cleanup(revive)
	return revive
}
