package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
)

// check configures a component of the role, and returns its warnings as text.
func check(t *testing.T, role, lines string) (string, error) {
	t.Helper()
	const servers = "kafka.bootstrap.servers = 127.0.0.1:1"
	switch role {
	case "source":
		p, err := tryBuild(t, kafka.SourceType(), nil, servers, "kafka.topics = logs", lines)
		return fmt.Sprint(p.warnings), err
	case "channel":
		p, err := tryBuild(t, kafka.ChannelType(), nil, servers, lines)
		return fmt.Sprint(p.warnings), err
	}
	p, err := tryBuild(t, kafka.SinkType(), nil, servers, lines)
	return fmt.Sprint(p.warnings), err
}

func TestKeysThatDoNothingWarnByName(t *testing.T) {
	for _, tc := range []struct{ role, lines, want string }{
		{"sink", "kafka.flumeBatchSize = 25", "did you mean flumeBatchSize?"},
		{"sink", "serializer.class = kafka.serializer.StringEncoder", "serializer.class"},
		{"sink", "kafka.producer.interceptor.classes = hunter2", "kafka.producer.interceptor.classes"},
		{"sink", "kafka.producer.sasl.kerberos.kinit.cmd = kinit", "kinit.cmd"},
		{"sink", "kafka.producer.security.protocol = PLAINTEXT\nkafka.producer.sasl.jaas.config = hunter2", "no effect under this security.protocol"},
		{"sink", "kafka.topic = logs%q", "%q"},
		{"source", "kafka.consumer.timeout.ms = 250", "kafka.consumer.timeout.ms"},
		{"source", "kafka.consumer.enable.auto.commit = true", "enable.auto.commit"},
		{"source", "zookeeperConnect = zk1:2181", "brokers come from kafka.bootstrap.servers"},
		{"source", "kafka.topics.regex = a.*", "ignored, because kafka.topics.regex"},
		{"source", "kafka.consumer.partition.assignment.strategy = my.Assignor", "partition.assignment.strategy"},
		{"channel", "pollTimeout = 100", "pollTimeout"},
		{"channel", "capacity = 100", "retention"},
	} {
		warnings, err := check(t, tc.role, tc.lines)
		require.NoError(t, err, tc.lines)
		assert.Contains(t, warnings, tc.want)
		assert.NotContains(t, warnings, "hunter2")
	}
}

func TestUsualPropertiesCauseNoWarning(t *testing.T) {
	warnings, err := check(t, "channel", `
		kafka.bootstrap.servers = PLAINTEXT://mq1:9092 , [::1]:9092
		kafka.producer.linger.ms = 1
		kafka.producer.batch.size = 16384
		kafka.producer.buffer.memory = 33554432
		kafka.producer.max.request.size = 2147483647
		kafka.producer.retries = 2147483647
		kafka.producer.max.in.flight.requests.per.connection = 5
		kafka.producer.request.timeout.ms = 3600000
		kafka.consumer.client.id = loader
		kafka.consumer.fetch.max.bytes = 2147483647
		kafka.consumer.fetch.max.wait.ms = 0
		kafka.consumer.max.poll.interval.ms = 2147483647
		kafka.consumer.partition.assignment.strategy = org.apache.kafka.clients.consumer.RoundRobinAssignor`)
	require.NoError(t, err)
	assert.Equal(t, "[]", warnings)
}

func TestSettingsThatAreNotSupportedAreErrors(t *testing.T) {
	krb5Conf := filepath.Join(t.TempDir(), "krb5.conf")
	require.NoError(t, os.WriteFile(krb5Conf, []byte("[libdefaults]\ndefault_realm = LAKE.TEST\n"), 0o600))
	t.Setenv("KRB5_CONFIG", krb5Conf)
	const sasl = "kafka.producer.security.protocol = SASL_PLAINTEXT\n"
	const jaas = sasl + "kafka.producer.sasl.jaas.config = "
	for _, tc := range []struct{ role, lines, want string }{
		{"source", "kafka.bootstrap.servers =\nzookeeperConnect = zk1:2181", "kafka.bootstrap.servers"},
		{"source", "kafka.topics =", "kafka.topics.regex"},
		{"source", "kafka.topics = a/b", "a topic name"},
		{"source", "kafka.topics.regex = (", "kafka.topics.regex"},
		{"channel", "kafka.topic = ..", "a topic name"},
		{"sink", "kafka.topic = a/%{b}", "a topic name"},
		{"sink", "kafka.bootstrap.servers =", "not set"},
		{"sink", "kafka.bootstrap.servers = mq1", "host:port"},
		{"sink", "kafka.producer.acks = 1\nkafka.producer.enable.idempotence = true", "since enable.idempotence"},
		{"sink", "kafka.producer.ssl.keystore.key = hunter2", "is not supported"},
		{"sink", "kafka.producer.SASL.client.callback.handler.class = a.B", "is not supported"},
		{"sink", "kafka.producer.ssl.truststore.location = trust.jks", "security.protocol is not set"},
		{"sink", "kafka.producer.sasl.jaas.config = hunter2", "security.protocol is not set"},
		{"sink", "kafka.producer.security.protocol = SSL\nkafka.producer.ssl.keystore.location = /no/such\nkafka.producer.ssl.keystore.password = hunter2", "kafka.producer.ssl.keystore.location"},
		{"sink", sasl + "kafka.producer.sasl.mechanism = OAUTHBEARER", "SCRAM-SHA-512"},
		{"sink", sasl, "-Djava.security.auth.login.config"},
		{"sink", jaas + `PlainLoginModule required username=a password="hunter2";`, "sasl.mechanism is GSSAPI"},
		{"sink", jaas + `PlainLoginModule required password="hunter2`, "column 36"},
		{"sink", jaas + "Krb5LoginModule required useTicketCache=true;", "a ticket cache cannot be used"},
		{"sink", jaas + "Krb5LoginModule required useKeyTab=true keyTab=k principal=p;", "sasl.kerberos.service.name"},
		{"sink", jaas + `Krb5LoginModule required useKeyTab=true keyTab="/no/such" principal=p serviceName=kafka;`, "/no/such"},
	} {
		_, err := check(t, tc.role, tc.lines)
		require.ErrorContains(t, err, tc.want, tc.lines)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOldSpellingsStillWork(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "in", "mid", "out"))
	c.fill("in", "a")
	old := func(where string, keys ...string) string {
		return kafkaAt(where, c, append(keys, "kafka.bootstrap.servers =", "brokerList = "+c.addr)...)
	}
	a := startAgent(t, old("sources.in", "topic = in", "groupId = loaders", "kafka.consumer.auto.offset.reset = smallest"),
		old("channels.mid", "topic = mid", "groupId = movers", "readSmallestOffset = true"),
		old("sinks.out", "topic = ignored", "kafka.topic = out", "batchSize = 5", "requiredAcks = 1"))
	a.awaitCount("out", "EventDrainSuccessCount", 1)
	assert.Equal(t, []string{"a"}, c.values("out"))
	assert.NotNil(t, c.GroupInfo("loaders"))
	assert.NotNil(t, c.GroupInfo("movers"))
}

func TestDifferencesFollowTheKeys(t *testing.T) {
	differences := func(lines string) string {
		p, err := tryBuild(t, kafka.ChannelType(), nil, "brokerList = mq1:9092", lines)
		require.NoError(t, err)
		return fmt.Sprint(component.DifferencesOf(p.it).Applicable())
	}
	assert.NotContains(t, differences(""), "latest")
	assert.Contains(t, differences("readSmallestOffset = false"), "latest")
	assert.NotContains(t, differences("parseAsFlumeEvent = false"), "kafka.malformed")
}
