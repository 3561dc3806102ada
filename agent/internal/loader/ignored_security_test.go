package loader_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/config"
)

// expand spells out the prefixes of base's components, and splits lines at "; ".
func expand(lines string) string {
	return with(strings.NewReplacer("R.", "a.sources.r.", "C.", "a.channels.c.", "K.", "a.sinks.k.", "; ", "\n").Replace(lines) + "\n")
}

// problemsOf loads expand(lines) with defines, which are names and values in turn.
func problemsOf(t *testing.T, lines string, defines ...string) ([]loader.Problem, error) {
	t.Helper()
	file, err := config.Parse(strings.NewReader(expand(lines)))
	require.NoError(t, err)
	opts := options()
	opts.Properties = file.Properties()
	for i := 0; i < len(defines); i += 2 {
		opts.Defines[defines[i]] = defines[i+1]
	}
	_, problems, err := loader.Load(t.Context(), opts)
	return problems, err
}

const (
	httpSource = "R.type = http; R.port = 0; "
	avroSource = "R.type = avro; R.bind = 127.0.0.1; R.port = 0; "
	avroSink   = "K.type = avro; K.hostname = 127.0.0.1; K.port = 1; "
	kafkaSink  = "K.type = kafka; K.kafka.bootstrap.servers = 127.0.0.1:1; "
)

func TestNoSecuritySettingIsIgnored(t *testing.T) {
	for _, lines := range []string{
		avroSource + "R.auth.password = hunter2",
		httpSource + "R.bnd = 127.0.0.1",
		httpSource + "R.listen = 127.0.0.1",
		httpSource + "R.address = 127.0.0.1",
		"R.type = syslogtcp; R.port = 0; R.interface = lo",
		avroSource + "R.allow = 127.0.0.1", avroSource + "R.username = bob", avroSink + "K.verify-hostname = true",
		avroSink + "K.headers.Authorization = hunter2",
		"K.type = http; K.endpoint = http://127.0.0.1:1/; K.bearer = hunter2",
		"R.type = syslogudp; R.port = 0; R.tls = true",
		"R.type = syslogtcp; R.port = 0; R.host = 0.0.0.0; R.bind = 127.0.0.1",
		"R.type = netcatudp; R.port = 0; R.ipFilterRules = allow:ip:127.*",
		avroSink + "K.useSSL = true",
		"K.type = http; K.endpoint = http://127.0.0.1:1/; K.password = hunter2",
		"K.type = file_roll; K.sink.directory = out; K.sink.serializer.encrypt = true",
		kafkaSink + "K.kafka.security.protocol = SASL_SSL",
		kafkaSink + "K.kafka.producer.tls = true",
		"C.encryption.activeKey = hunter2",
		"a.source.r.ssl = true", "a.sources.ssl = true", "a.r.ssl = true", "a.ssl = true",
		"a1.sources.r.ssl = true", "sources.r.ssl = true", "a.sources.r2.ssl = true",
		"a.sinks.hdfs.path = /x; a.sinks.hdfs.kerberosKeytab = hunter2",
	} {
		_, err := problemsOf(t, lines)
		require.ErrorContains(t, err, "security setting", lines)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnotherProgramsNameForASecuritySettingIsObeyed(t *testing.T) {
	for lines, want := range map[string]string{
		"R.type = syslogtcp; R.port = 0; R.bind = 127.0.0.1":            "taken as host",
		"R.type = syslogudp; R.port = 0; R.bind = 127.0.0.1":            "taken as host",
		"R.type = multiport_syslogtcp; R.ports = 1; R.bind = 127.0.0.1": "taken as host",
		"R.type = netcatudp; R.port = 0; R.host = 127.0.0.1":            "taken as bind",
		httpSource + "R.host = 127.0.0.1":                               "taken as bind",
		avroSink + "K.tls = true":                                       "taken as ssl",
	} {
		problems, err := problemsOf(t, lines)
		require.NoError(t, err, lines)
		require.Len(t, problems, 1, lines)
		assert.Equal(t, want, problems[0].Message)
	}
}

func TestTheMistakesOfRealFilesAreNotTakenForSecuritySettings(t *testing.T) {
	for _, lines := range []string{
		"R.bind = localhost; R.port = 44444; R.ignorePattern = .*gz; K.bind = localhost; K.hostname = localhost",
		"a.source.r.selector.type = replicating; R.channels.selector.type = multiplexing; R.channels.selector.mapping.auth = c",
		"a.source.auth.type = exec; a.sinks.secure.type = avro; a.sinks.secure.ssl = true; b.sinks.k.type = avro; b.sinks.k.ssl = true; db.password = x",
		"R.interceptors.token.type = host; R.interceptor.auth.type = host; R.selector.header = x",
		"R.type = TAILDIR; R.filegroups = secure; R.filegroups.secure = /var/log/secure; R.header.secure.topic = auth",
		avroSource + "R.trust-all-certs = true; R.host = collector; R.ssl = false",
		kafkaSink + "K.kafka.flumeBatchSize = 25; K.serializer.class = x; K.requiredAcks = 1; K.kafka.producer.key.serializer = x; " +
			"K.kafka.producer.ssl.keymanager.algorithm = SunX509; K.producer.type = sync; K.partition.key = 0",
		"R.type = kafka; R.brokerList = 127.0.0.1:1; R.topic = t; R.groupId = g; R.zookeeperConnect = zk:2181; R.kafka.consumer.timeout.ms = 250",
		"K.type = hdfs; K.hdfs.path = /landing; K.hdfs.serializer = text; K.hdfs.batchsize = 400; K.hdfs.threadsPoolSize = 9",
	} {
		_, err := problemsOf(t, lines)
		assert.NoError(t, err, lines)
	}
}

func TestADefineThatAsksForSecurityIsObeyedOrRefused(t *testing.T) {
	for define, refused := range map[string]bool{
		"flume.ssl=true": true, "flume.ssl.include.protocol=TLSv1.3": true, "javax.net.ssl.keystore=k.jks": true,
		"https.protocols=TLSv1.3": true, "jdk.tls.server.cipherSuites=X": true, "com.sun.net.ssl.checkRevocation=true": true,

		"flume.ssl=false": false, "flume.ssl.include.protocols=TLSv1.3": false, "javax.net.ssl.keyStoreType=JKS": false,
		"https.protocols=TLSv1.1,TLSv1.2": false, "jdk.tls.ephemeralDHKeySize=2048": false, "java.security.egd=file:/dev/urandom": false,
		"com.sun.management.jmxremote.ssl=true": false, "sun.security.krb5.debug=true": false, "javax.net.debug=ssl": false,
		"flume.root.logger=INFO,console": false, "flume.password=used": false, "kafka.password=forJAAS": false,
	} {
		_, err := problemsOf(t, probeKey+"text = ${sys:flume.password:-}", strings.SplitN(define, "=", 2)...)
		assert.Equal(t, refused, err != nil, "%s: %v", define, err)
	}
}

func TestHarmlessKeysShareOneClosingLine(t *testing.T) {
	problems, err := problemsOf(t, avroSource+"R.threads = 4; C.transactionCapacity = 100; K.odd = 1; "+
		"a.channels = c d; R.channels = c d; a.channels.d.type = memory; a.channels.d.transactionCapacity = 100; "+
		"a.sinks = k j; a.sinks.j.type = null; a.sinks.j.channel = d")
	require.NoError(t, err)
	var log bytes.Buffer
	loader.Log(slog.New(slog.NewTextHandler(&log, nil)), problems)
	assert.Regexp(t, `^.*WARN .*k.odd: unknown key.*\n.*INFO .*a: .*harmless: threads, transactionCapacity"\n$`, log.String())
}
