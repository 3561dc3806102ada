package faults

import (
	"context"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/testserver"
)

// All returns the faults. They need Unix, and nothing beyond loopback.
func All() []Fault {
	const agent, source, channel, sink = "agent", "source", "channel", "sink"
	return []Fault{
		{"the next agent is down", sink, "k1", "failing", "connection refused", nextAgentDown},
		{"a standby was down when it was needed", sink, "k2", "failing", "connection refused", standbyDown},
		{"Kafka is down", sink, "k1", "failing", "no Kafka broker", kafkaDown},
		{"the NameNode cannot be reached", sink, "k1", "failing", "NameNode", wrongNameNode},
		{"an edit is rejected", agent, agentproc.Name, "reload_rejected", "rejected", rejectedEdit},
		{"a renamed channel strands events", agent, agentproc.Name, "stranded_events", "stranded", renamedChannel},
		{"a batch can never fit", channel, "c1", "refusing_events", "can never fit", oversizedBatches},
		{"the disk is nearly full", channel, "c1", "write_failed", "space", lowDiskSpace},
		{"followed files pile up", source, "r1", "lagging", "unread in 1 file", tailLag},
		{"spooled files pile up", source, "r1", "lagging", "unread in 2 files", spoolLag},
		{"a Kafka source lags", source, "r1", "lagging", "unread in 1 partition", kafkaLag},
		{"a followed file is unreadable", source, "r1", "unreadable_files", "cannot be read", unreadableFile},
		{"a directory is missing", source, "r1", "directory_unreadable", "does not exist", missingDirectory},
		{"a pattern matches nothing", source, "r1", "no_matching_files", "matches no file", noMatch},
		{"a command exits with status 1", source, "r1", "command_failed", "exit status 1", commandFails},
		{"events match no route", source, "r1", "unrouted", "no channel", unrouted},
		{"an optional channel misses events", source, "r1", "optional_channel", "optional channel", optionalMiss},
	}
}

// avroSink makes the named sink a client of a new server.
func (tr *Trial) avroSink(name string) *testserver.Server {
	server := testserver.New(tr.t)
	host, port, err := net.SplitHostPort(server.Addr())
	require.NoError(tr.t, err)
	tr.set("sinks.%[1]s.type = avro\nsinks.%[1]s.channel = c1\nsinks.%[1]s.hostname = %[2]s\nsinks.%[1]s.port = %[3]s", name, host, port)
	return server
}

func (tr *Trial) freePort() string {
	ports, err := loopback.FreePorts(1)
	require.NoError(tr.t, err)
	return ports[0]
}

// startKafka starts a broker with the topic "logs".
func (tr *Trial) startKafka(port string) *kfake.Cluster {
	number, err := strconv.Atoi(port)
	require.NoError(tr.t, err)
	cluster, err := kfake.NewCluster(kfake.Ports(number), kfake.SeedTopics(1, "logs"))
	require.NoError(tr.t, err)
	tr.t.Cleanup(cluster.Close)
	return cluster
}

// withoutSink leaves the channel small and undrained, until the fix gives it its sink.
func (tr *Trial) withoutSink() {
	tr.set("sinks =\nchannels.c1.capacity = 1000")
	tr.Fix = func() { tr.reload("sinks = k1") }
}

func nextAgentDown(tr *Trial) {
	server := tr.avroSink("k1")
	tr.Inject = func() { server.Stop(); tr.log(1) }
	tr.Fix = func() { require.NoError(tr.t, server.Start()) }
}

// The standby comes back once the first sink has taken the events, so it is never tried again.
func standbyDown(tr *Trial) {
	first, standby := tr.avroSink("k1"), tr.avroSink("k2")
	tr.set("sinks = k1 k2\nsinkgroups = g\nsinkgroups.g.sinks = k1 k2\nsinkgroups.g.processor.type = failover")
	tr.set("sinkgroups.g.processor.maxpenalty = 1000")
	tr.Inject = func() {
		first.Stop()
		standby.Stop()
		tr.log(1)
		tr.awaitCount("SINK.k2", "EventWriteFail", 1)
		require.NoError(tr.t, first.Start())
		tr.awaitCount("SINK.k1", "EventDrainSuccessCount", 1)
	}
	tr.Fix = func() { require.NoError(tr.t, standby.Start()) }
}

func kafkaDown(tr *Trial) {
	port := tr.freePort()
	cluster := tr.startKafka(port)
	tr.set("sinks.k1.type = kafka\nsinks.k1.kafka.topic = logs\nsinks.k1.kafka.bootstrap.servers = 127.0.0.1:%s", port)
	tr.Inject = func() { cluster.Close(); tr.log(1) }
	tr.Fix = func() { tr.startKafka(port) }
}

func wrongNameNode(tr *Trial) {
	tr.set("sinks.k1.type = hdfs\nsinks.k1.hdfs.path = file://$DIR/out")
	tr.Inject = func() { tr.reload("sinks.k1.hdfs.path = hdfs://127.0.0.1:" + tr.freePort() + "/logs") }
	tr.Fix = func() { tr.reload("") }
}

// The agent is not signalled, and has to notice each edit by itself.
func rejectedEdit(tr *Trial) {
	tr.Inject = func() { tr.save("channels.c1.capacity = plenty") }
	tr.Fix = func() { tr.save("") }
}

func renamedChannel(tr *Trial) {
	tr.withoutSink()
	tr.Inject = func() {
		tr.log(10)
		tr.awaitCount("CHANNEL.c1", "ChannelSize", 10)
		tr.reload("channels = c2\nchannels.c2.type = memory\nsources.r1.channels = c2")
	}
}

func oversizedBatches(tr *Trial) {
	port := tr.freePort()
	tr.keys = withoutSource
	tr.set("sources.r1.type = http\nsources.r1.bind = 127.0.0.1\nsources.r1.port = %s\nchannels.c1.capacity = 100", port)
	var sender sync.WaitGroup
	tr.t.Cleanup(sender.Wait)
	batch := "[" + strings.Repeat(`{"body":"a"},`, 199) + `{"body":"a"}]`
	tr.Inject = func() { sender.Go(func() { postUntilAccepted(tr.t.Context(), "http://127.0.0.1:"+port, batch) }) }
	tr.Fix = func() { tr.reload("channels.c1.capacity = 1000") }
}

func postUntilAccepted(ctx context.Context, url, body string) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
		if err != nil {
			return
		}
		request.Close = true
		request.Header.Set("Content-Type", "application/json")
		if response, err := http.DefaultClient.Do(request); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

func lowDiskSpace(tr *Trial) {
	tr.set("channels.c1.type = file\nchannels.c1.dataDirs = $DIR/data\nchannels.c1.checkpointDir = $DIR/checkpoint\nchannels.c1.minimumRequiredSpace = 1")
	tr.Inject = func() { tr.reload("channels.c1.minimumRequiredSpace = 1000000000000000"); tr.log(1) }
	tr.Fix = func() { tr.reload("") }
}

func tailLag(tr *Trial) {
	tr.withoutSink()
	tr.Inject = func() { tr.log(20_000) }
}

// The second file arrives while the source is blocked in the first.
func spoolLag(tr *Trial) {
	tr.keys = withoutSource
	tr.set("sources.r1.type = spooldir\nsources.r1.spoolDir = $DIR/spool\nsources.r1.settleTime = 0")
	tr.mkdir("spool")
	tr.withoutSink()
	drop := func(name string) {
		tr.appendLines(name, 5000)
		tr.rename(name, "spool/"+name)
	}
	tr.Inject = func() {
		drop("first")
		tr.awaitCount("CHANNEL.c1", "ChannelSize", 1000)
		drop("second")
	}
}

func kafkaLag(tr *Trial) {
	broker := tr.startKafka(tr.freePort()).ListenAddrs()[0]
	tr.keys = withoutSource
	tr.set("sources.r1.type = kafka\nsources.r1.kafka.topics = logs\nsources.r1.kafka.bootstrap.servers = %s", broker)
	tr.set("sources.r1.kafka.consumer.auto.offset.reset = earliest")
	tr.withoutSink()
	tr.Inject = func() {
		client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic("logs"))
		require.NoError(tr.t, err)
		defer client.Close()
		records := make([]*kgo.Record, 10_000)
		for i := range records {
			records[i] = kgo.StringRecord("a record")
		}
		require.NoError(tr.t, client.ProduceSync(tr.t.Context(), records...).FirstErr())
	}
}

// A link to itself is unreadable even for root.
func unreadableFile(tr *Trial) {
	tr.Inject = func() { require.NoError(tr.t, os.Symlink("loop.log", tr.path("logs/loop.log"))) }
	tr.Fix = func() { tr.remove("logs/loop.log") }
}

func missingDirectory(tr *Trial) {
	tr.Inject = func() { tr.rename("logs", "elsewhere") }
	tr.Fix = func() { tr.rename("elsewhere", "logs") }
}

func noMatch(tr *Trial) {
	tr.Inject = func() { tr.rename("logs/app.log", "logs/app.txt") }
	tr.Fix = func() { tr.rename("logs/app.txt", "logs/app.log") }
}

func commandFails(tr *Trial) {
	tr.keys = withoutSource
	tr.set("sources.r1.type = exec\nsources.r1.restart = true\nsources.r1.restartThrottle = 500")
	tr.set("sources.r1.shell = /bin/sh -c\nsources.r1.command = while test -d $DIR/logs; do sleep 1; done; exit 1")
	missingDirectory(tr)
}

func unrouted(tr *Trial) {
	tr.set("sources.r1.selector.type = multiplexing\nsources.r1.selector.header = kind\nsources.r1.selector.mapping.audit = c1")
	tr.Inject = func() { tr.log(1) }
	tr.Fix = func() { tr.reload("sources.r1.selector.default = c1") }
}

func optionalMiss(tr *Trial) {
	tr.set("channels = c1 c2\nchannels.c2.type = memory\nchannels.c2.capacity = 100\nsources.r1.channels = c1 c2\nsources.r1.selector.optional = c2")
	tr.Inject = func() { tr.log(500) }
	tr.Fix = func() { tr.reload("channels.c2.capacity = 1000") }
}
