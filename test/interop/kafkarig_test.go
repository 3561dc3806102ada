//go:build interop

package interop_test

import (
	"context"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/kdc"
	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

// A kafkaRig holds a broker, and launchers for Millrace and Flume.
type kafkaRig struct {
	*broker.Broker
	kdc        *kdc.KDC
	millrace   agentproc.Binary
	java, ours launcher
}

// keys holds one component's configuration.
type keys = map[string]string

func startKafkaRig(t *testing.T) kafkaRig {
	t.Helper()
	r := kafkaRig{millrace: buildMillrace(t)}
	release, err := flume.InstallWithStores(t.Context())
	require.NoError(t, err)
	r.java = func(conf string, defines []string) (anyAgent, error) { return release.Launch(conf, defines...) }
	r.ours = func(conf string, defines []string) (anyAgent, error) {
		return r.millrace.Launch(conf, append(defines, agentproc.Monitored()...)...)
	}
	r.kdc, err = kdc.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(r.kdc.Close)
	r.Broker, err = broker.Start(t.Context(), t.TempDir(), broker.Options{KDC: r.kdc, Settings: keys{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS", "allow.everyone.if.no.acl.found": "true",
	}})
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

var notInTopicNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

// newTopic makes a topic that is named after the test and a suffix.
func (r kafkaRig) newTopic(t *testing.T, suffix string, partitions int, settings keys) string {
	t.Helper()
	topic := notInTopicNames.ReplaceAllString(t.Name()+"-"+suffix, "-")
	require.NoError(t, r.CreateTopic(t.Context(), topic, partitions, settings))
	return topic
}

// sink returns the keys of a Kafka sink, with any more.
func (r kafkaRig) sink(topic string, more ...keys) keys {
	return r.component(keys{"type": flume.KafkaSink, "kafka.topic": topic}, more)
}

// source is like sink, for a source that reads the whole topic.
func (r kafkaRig) source(topic, group string, more ...keys) keys {
	return r.component(keys{
		"type": flume.KafkaSource, "kafka.topics": topic, "batchDurationMillis": "100",
		"kafka.consumer.group.id": group, "kafka.consumer.auto.offset.reset": "earliest",
	}, more)
}

// channel is like sink, for a channel.
func (r kafkaRig) channel(topic, group string, more ...keys) keys {
	return r.component(keys{"type": flume.KafkaChannel, "kafka.topic": topic, "kafka.consumer.group.id": group}, more)
}

func (r kafkaRig) component(all keys, more []keys) keys {
	all["kafka.bootstrap.servers"] = r.Addr(broker.Plaintext)
	for _, each := range more {
		maps.Copy(all, each)
	}
	return all
}

// A kafkaAgent is a running Millrace or Flume agent, with its configuration.
type kafkaAgent struct {
	anyAgent
	conf *flume.Conf
}

func runFlows(t *testing.T, launch launcher, flows map[string]flume.Flow, defines ...string) kafkaAgent {
	t.Helper()
	conf, err := flume.WriteConf(t.TempDir(), flows)
	require.NoError(t, err)
	return runConf(t, launch, conf, defines...)
}

func runConf(t *testing.T, launch launcher, conf *flume.Conf, defines ...string) kafkaAgent {
	t.Helper()
	agent, err := launch(conf.Path, defines)
	require.NoError(t, err)
	closeAndShowLog(t, agent)
	return kafkaAgent{agent, conf}
}

// closeAndShowLog ends an agent with its test, and prints its log if that has failed.
func closeAndShowLog(t *testing.T, agent anyAgent) {
	t.Helper()
	t.Cleanup(func() {
		agent.Close()
		if t.Failed() {
			t.Log(agent.Log())
		}
	})
}

// send hands events to a flow whose source is [fromClient].
func (a kafkaAgent) send(t *testing.T, flow string, events []event.Event) {
	t.Helper()
	require.NoError(t, flume.AwaitListening(t.Context(), a.conf.Addr(flow)))
	client := newClient(t, flume.Link{}.ClientKeys(flume.Keystores{}, a.conf.Addr(flow)))
	require.NoError(t, client.AppendBatch(t.Context(), events))
}

func (a kafkaAgent) awaitLog(t *testing.T, pattern string) {
	t.Helper()
	eventually(t, "a log line with "+pattern, func() (bool, error) { return regexp.MatchString(pattern, a.Log()) })
}

func fromClient() keys { return keys{"type": "avro"} }

// An outlet is a test server at the end of a flow.
type outlet struct{ *testserver.Server }

func newOutlet(t *testing.T) outlet {
	t.Helper()
	return outlet{testserver.New(t)}
}

// sink has batches of one, since Java's sink waits for the rest of a larger one.
func (o outlet) sink() keys {
	host, port, _ := net.SplitHostPort(o.Addr()) // it comes from a listener
	return keys{"type": "avro", "hostname": host, "port": port, "batch-size": "1"}
}

func (o outlet) await(t *testing.T, n int) []event.Event {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	events, err := o.Wait(ctx, n)
	require.NoError(t, err)
	return events
}

// eventually waits for a change in another process.
func eventually(t *testing.T, what string, check func() (bool, error)) {
	t.Helper()
	require.NoError(t, agentproc.Poll(t.Context(), check), "waiting for %s", what)
}

// awaitRecords returns what Java's consumer reads, once a topic has n records or more.
func (r kafkaRig) awaitRecords(t *testing.T, topic string, n int) []broker.Record {
	t.Helper()
	eventually(t, strconv.Itoa(n)+" records in "+topic, func() (bool, error) {
		count, err := r.Count(t.Context(), topic)
		return count >= int64(n), err
	})
	records, err := r.Read(t.Context(), topic)
	require.NoError(t, err)
	return records
}

// awaitCommitted returns once a group has committed the whole of its one topic.
func (r kafkaRig) awaitCommitted(t *testing.T, group, topic string) {
	t.Helper()
	count, err := r.Count(t.Context(), topic)
	require.NoError(t, err)
	eventually(t, "the commits of "+group, func() (bool, error) {
		committed, err := r.Committed(t.Context(), group)
		return committed == count, err
	})
}

// awaitShares returns once the members of a group hold these numbers of partitions.
func (r kafkaRig) awaitShares(t *testing.T, group string, want ...int) {
	t.Helper()
	eventually(t, "the members of "+group, func() (bool, error) {
		shares, err := r.Shares(t.Context(), group)
		return slices.Equal(shares, want), err
	})
}

// writeKeyed has Java's producer write values, each as its own key so that they spread over the partitions.
func (r kafkaRig) writeKeyed(t *testing.T, topic string, settings keys, values []string) (partitions []int) {
	t.Helper()
	records := make([]broker.Record, len(values))
	for i, value := range values {
		records[i] = broker.Record{Key: []byte(value), Value: []byte(value)}
	}
	partitions, err := r.Write(t.Context(), topic, settings, records)
	require.NoError(t, err)
	return partitions
}

func bodiesOf(events []event.Event) (bodies []string) {
	for _, e := range events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func valuesOf(records []broker.Record) (values []string) {
	for _, record := range records {
		values = append(values, string(record.Value))
	}
	return values
}
