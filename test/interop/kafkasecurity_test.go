//go:build interop

package interop_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/internal/testcert"
)

// An access is a listener, with the client settings for connecting to it.
type access struct {
	listener   broker.Listener
	properties keys   // of Java's client, besides the protocol
	jaasFile   string // the login module of KafkaClient, if there is such a file
}

func passwordLogin(mechanism, password string) keys {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return keys{
		"sasl.mechanism":   mechanism,
		"sasl.jaas.config": fmt.Sprintf("org.apache.kafka.common.security.%s required username=%q password=%q;", module, broker.User, password),
	}
}

func trusting(t *testing.T, ca *testcert.CA, more keys) keys {
	t.Helper()
	truststore, err := ca.WriteTruststore(t.TempDir(), testcert.JKS)
	require.NoError(t, err)
	all := keys{"ssl.truststore.location": truststore, "ssl.truststore.password": testcert.Password}
	maps.Copy(all, more)
	return all
}

// keys returns the component keys for a client with the given prefix.
func (a access) keys(b *broker.Broker, prefix string) keys {
	all := keys{"kafka.bootstrap.servers": b.Addr(a.listener), prefix + "security.protocol": string(a.listener)}
	if a.listener == broker.MutualTLS {
		all[prefix+"security.protocol"] = string(broker.TLS)
	}
	for name, value := range a.properties {
		all[prefix+name] = value
	}
	return all
}

func (r kafkaRig) securedListeners(t *testing.T) {
	principal, err := r.kdc.Add(t.Context(), "flume")
	require.NoError(t, err)
	keytab := broker.KerberosModule(principal)
	kerberos := keys{"sasl.kerberos.service.name": "kafka", "sasl.jaas.config": keytab}
	keystore, err := r.CA.Client("edge").WriteKeystore(t.TempDir(), testcert.JKS)
	require.NoError(t, err)
	identity := keys{"ssl.keystore.location": keystore, "ssl.keystore.password": testcert.Password}
	plain := passwordLogin("PLAIN", broker.Password)

	for name, a := range map[string]access{
		"TLS":                    {listener: broker.TLS, properties: trusting(t, r.CA, nil)},
		"mutual TLS":             {listener: broker.MutualTLS, properties: trusting(t, r.CA, identity)},
		"PLAIN":                  {listener: broker.SASL, properties: plain},
		"PLAIN from a file":      {listener: broker.SASL, properties: keys{"sasl.mechanism": "PLAIN"}, jaasFile: plain["sasl.jaas.config"]},
		"SCRAM-SHA-256":          {listener: broker.SASL, properties: passwordLogin("SCRAM-SHA-256", broker.Password)},
		"SCRAM-SHA-512 with TLS": {listener: broker.SASLTLS, properties: trusting(t, r.CA, passwordLogin("SCRAM-SHA-512", broker.Password))},
		"Kerberos":               {listener: broker.SASL, properties: kerberos},
		"Kerberos with TLS":      {listener: broker.SASLTLS, properties: trusting(t, r.CA, kerberos)},
		"Kerberos from a file":   {listener: broker.SASL, properties: keys{"sasl.kerberos.service.name": "kafka"}, jaasFile: keytab},
	} {
		t.Run(name, func(t *testing.T) {
			defines := []string{r.kdc.Option()}
			if a.jaasFile != "" {
				path := filepath.Join(t.TempDir(), "jaas.conf")
				require.NoError(t, os.WriteFile(path, []byte("KafkaClient {\n  "+a.jaasFile+"\n};\n"), 0o600))
				defines = append(defines, "-Djava.security.auth.login.config="+path)
			}
			producer, consumer := a.keys(r.Broker, "kafka.producer."), a.keys(r.Broker, "kafka.consumer.")
			topic, bus, end := r.newTopic(t, "topic", 1, nil), r.newTopic(t, "bus", 1, nil), newOutlet(t)
			events := numbered(10)
			runFlows(t, r.ours, map[string]flume.Flow{
				"put":  {Source: fromClient(), Sink: r.sink(topic, producer)},
				"take": {Source: r.source(topic, topic, consumer), Channel: r.channel(bus, bus, producer, consumer), Sink: end.sink()},
			}, defines...).send(t, "put", events)
			assert.Equal(t, bodiesOf(events), bodiesOf(end.await(t, len(events))))
		})
	}
}

func (r kafkaRig) refusedLogins(t *testing.T) {
	const wrongPassword = "not-the-password"
	for name, tc := range map[string]struct {
		access
		cause string
	}{
		"PLAIN":     {access{listener: broker.SASL, properties: passwordLogin("PLAIN", wrongPassword)}, "Invalid username or password"},
		"SCRAM":     {access{listener: broker.SASL, properties: passwordLogin("SCRAM-SHA-512", wrongPassword)}, "invalid credentials"},
		"other CA":  {access{listener: broker.TLS, properties: trusting(t, testcert.NewCA(), nil)}, "unknown authority"},
		"anonymous": {access{listener: broker.MutualTLS, properties: trusting(t, r.CA, nil)}, "is failing"}, // a reset may overtake the broker's alert
	} {
		t.Run(name, func(t *testing.T) {
			topic := r.newTopic(t, "topic", 1, nil)
			agent := runFlows(t, r.ours, map[string]flume.Flow{"put": {Source: fromClient(), Sink: r.sink(topic, tc.keys(r.Broker, "kafka.producer."))}})
			agent.send(t, "put", numbered(10))
			agent.awaitLog(t, tc.cause)

			m, err := agent.Metrics(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "0", m["CHANNEL.put"]["EventTakeSuccessCount"])
			assert.Empty(t, r.awaitRecords(t, topic, 0))
			assert.NotContains(t, agent.Log(), wrongPassword)
		})
	}
}
