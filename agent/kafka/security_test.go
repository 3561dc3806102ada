package kafka_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/internal/testcert"
)

// tryWrite writes an event through a sink with the given producer properties.
func tryWrite(t *testing.T, c *cluster, defines map[string]string, props ...string) error {
	t.Helper()
	p, err := tryBuild(t, kafka.SinkType(), defines, "kafka.bootstrap.servers = "+c.addr, "kafka.topic = logs",
		"kafka.producer."+strings.Join(props, "\nkafka.producer."))
	require.NoError(t, err)
	if err := p.it.Open(t.Context()); err != nil {
		return err
	}
	defer func() { assert.NoError(t, p.it.Close(context.Background())) }()
	_, err = transact(t.Context(), p.it, eventsOf("a")...)
	return err
}

func TestTLSChecksTheChainAndTheName(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA()
	trust, err := ca.WriteTruststore(t.TempDir(), testcert.JKS)
	require.NoError(t, err)
	wrongTrust, err := testcert.NewCA().WriteTruststore(t.TempDir(), testcert.PEM)
	require.NoError(t, err)
	identity, err := ca.Client("agent").WriteKeystore(t.TempDir(), testcert.PKCS12)
	require.NoError(t, err)
	named := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.TLS(ca.MutualServerConfig(ca.Server("127.0.0.1"))))
	misnamed := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.TLS(ca.ServerConfig(ca.Server("other.example"))))
	const on, anyName = "security.protocol = SSL", "ssl.disableTLSHostnameVerification = true"
	trusting := "ssl.truststore.location = " + trust

	require.NoError(t, tryWrite(t, named, nil, on, trusting, "ssl.truststore.password = "+testcert.Password, "ssl.enabled.protocols = TLSv1.2,TLSv1.1,TLSv1",
		"ssl.keystore.location = "+identity, "ssl.keystore.password = "+testcert.Password))
	require.NoError(t, tryWrite(t, named, map[string]string{
		"javax.net.ssl.trustStore": trust, "javax.net.ssl.keyStore": identity, "javax.net.ssl.keyStorePassword": testcert.Password,
	}, on))
	require.Error(t, tryWrite(t, named, nil, on, trusting), "the broker wants a certificate")
	require.ErrorContains(t, tryWrite(t, misnamed, nil, on, trusting), "Kafka at "+misnamed.addr+" has a certificate")
	require.ErrorContains(t, tryWrite(t, misnamed, nil, on, trusting, "ssl.endpoint.identification.algorithm ="), "kafka.producer."+anyName)
	require.NoError(t, tryWrite(t, misnamed, nil, on, trusting, anyName))
	require.ErrorContains(t, tryWrite(t, misnamed, nil, on, "ssl.truststore.location = "+wrongTrust, anyName), "unknown authority")
	require.ErrorContains(t, tryWrite(t, named, nil, on, "ssl.truststore.location = "+wrongTrust), "is not trusted")
}

func TestPasswordsComeFromALineOrAFile(t *testing.T) {
	t.Parallel()
	for mechanism, class := range map[string]string{"PLAIN": "plain.Plain", "SCRAM-SHA-256": "scram.Scram", "SCRAM-SHA-512": "scram.Scram"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.EnableSASL(), kfake.Superuser(mechanism, "mill", "hunter2 #;"))
			module := "org.apache.kafka.common.security." + class + `LoginModule required username="mill" password="hunter2 #;";`
			file := filepath.Join(t.TempDir(), "jaas.conf")
			require.NoError(t, os.WriteFile(file, []byte("KafkaClient {"+module+"};"), 0o600))
			on, how := "security.protocol = SASL_PLAINTEXT", "sasl.mechanism = "+mechanism

			require.NoError(t, tryWrite(t, c, nil, on, how, "sasl.jaas.config = "+module))
			require.NoError(t, tryWrite(t, c, map[string]string{"java.security.auth.login.config": file}, on, how))
			err := tryWrite(t, c, nil, on, how, "sasl.jaas.config = "+strings.Replace(module, " #", "", 1))
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestAFailedLoginIsNotReportedAsAnOutage(t *testing.T) {
	t.Parallel()
	down := newCluster(t)
	down.goDown()
	for refusal, want := range map[*kerr.Error]string{kerr.SaslAuthenticationFailed: "rejected the credentials", kerr.IllegalSaslState: "security.protocol"} {
		c := newCluster(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "mill", "race"))
		c.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			c.KeepControl()
			resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
			resp.ErrorCode = refusal.Code
			return resp, nil, true
		})
		p, err := tryBuild(t, kafka.SinkType(), nil, "kafka.bootstrap.servers = "+down.addr+","+c.addr,
			"kafka.producer.security.protocol = SASL_PLAINTEXT", "kafka.producer.sasl.mechanism = PLAIN",
			"kafka.producer.sasl.jaas.config = PlainLoginModule required username=mill password=wrong;")
		require.NoError(t, err)
		require.ErrorContains(t, p.it.Open(t.Context()), want)
	}
}

func probe[T component.Component](t *testing.T, of component.Type[T], c *cluster, lines ...string) map[string]string {
	t.Helper()
	results := map[string]string{}
	for _, f := range any(build(t, of, c, lines...).it).(component.Prober).Probe(t.Context()) {
		results[strings.Replace(f.Target, c.addr, "ADDR", 1)] = fmt.Sprint(f.Err, f.Note)
	}
	return results
}

func TestAProbeFindsWhatIsNotPermitted(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
	}
	c := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "mill", "race",
		allow(kmsg.ACLResourceTypeTopic, "logs", kmsg.ACLOperationRead), allow(kmsg.ACLResourceTypeGroup, "ours", kmsg.ACLOperationRead)))
	login := "kafka.topic = logs"
	for _, side := range []string{"\nkafka.producer.", "\nkafka.consumer."} {
		login += side + "security.protocol = SASL_PLAINTEXT" + side + "sasl.mechanism = PLAIN" +
			side + "sasl.jaas.config = PlainLoginModule required username=mill password=race;"
	}
	results := probe(t, kafka.ChannelType(), c, login)
	assert.Equal(t, "<nil>", results["broker ADDR as a producer"])
	assert.Equal(t, "<nil>", results["read topic logs"])
	assert.Contains(t, results["write topic logs"], "TOPIC_AUTHORIZATION_FAILED")
	assert.Contains(t, results["group flume"], "GROUP_AUTHORIZATION_FAILED")
	assert.Equal(t, "<nil>", probe(t, kafka.ChannelType(), c, login, "groupId = ours")["group ours"])
}

func TestAProbeFindsWhatAnOldMessageFormatLacks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.ControlKey(kmsg.DescribeConfigs.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = []kmsg.DescribeConfigsResponseResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "logs",
			Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: "message.format.version", Value: new("0.10.2-IV0")}},
		}}
		return resp, nil, true
	})
	for keys, want := range map[string]string{
		"": "<nil>", "header.id = id": "no record headers", "kafka.producer.compression.type = zstd": "no zstd",
		"kafka.producer.enable.idempotence = true": "no idempotent writes",
	} {
		assert.Contains(t, probe(t, kafka.SinkType(), c, "kafka.topic = logs", keys)["write topic logs"], want)
	}
}

func TestAProbeCreatesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.AllowAutoTopicCreation(), kfake.SeedTopics(1, "logs"), kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"}))
	assert.Contains(t, probe(t, kafka.SinkType(), c, "kafka.topic = new")["write topic new"], "the brokers create topics")
	assert.Equal(t, "the topic does not exist", probe(t, kafka.SourceType(), c, "kafka.topics = new", "kafka.consumer.allow.auto.create.topics = false")["read topic new"])
	assert.Contains(t, probe(t, kafka.SourceType(), c, "kafka.topics.regex = n.*")["kafka.topics.regex"], "no topic matches")
	assert.Contains(t, probe(t, kafka.SinkType(), c, "kafka.topic = logs", "defaultPartitionId = 1")["write topic logs"], "no partition 1")
	assert.Nil(t, c.TopicInfo("new"))
	assert.Nil(t, c.GroupInfo("flume"))
	c.goDown()
	assert.Contains(t, probe(t, kafka.SinkType(), c)["Kafka at ADDR as a producer"], "no Kafka broker can be reached")
}
