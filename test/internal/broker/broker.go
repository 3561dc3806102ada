// Package broker runs a real Kafka broker on loopback, and Kafka's own Java
// clients beside it, each in a child JVM.
//
// Begin with [Start], which needs java, javac and mvn on the PATH. What Kafka
// throws comes back as an error with the exception's text.
package broker

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/internal/kdc"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/internal/testcert"
)

// Version is the version of Kafka.
const Version = "4.4.0"

// User and Password log in with PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
const (
	User     = "millrace"
	Password = "throwaway"
)

//go:embed pom.xml java/*.java
var java embed.FS

// A Listener is one of the broker's ports. All but [MutualTLS] are named after their security.protocol.
type Listener string

// The listeners. Those with SASL offer PLAIN and SCRAM, and with [Options.KDC] also GSSAPI.
const (
	Plaintext Listener = "PLAINTEXT"
	TLS       Listener = "SSL"
	MutualTLS Listener = "MUTUAL" // SSL, with a client certificate from [Broker.CA]
	SASL      Listener = "SASL_PLAINTEXT"
	SASLTLS   Listener = "SASL_SSL"

	controller Listener = "CONTROLLER"
)

// Options describe a broker.
type Options struct {
	// KDC turns on GSSAPI, with the service name kafka. Start adds the principal kafka/localhost to it.
	KDC *kdc.KDC
	// Settings are further properties of the broker.
	Settings map[string]string
	// FullSpeed enables the JVM's optimising compiler, for benchmarks.
	FullSpeed bool
}

// A Broker is a cluster of one node in KRaft mode. It creates unknown topics, with
// one partition. Its methods are safe for concurrent use, except that those which
// end or start the broker must run alone. If a context ends during a call, later calls fail.
type Broker struct {
	// CA issued the broker's certificate.
	CA *testcert.CA

	build    *jvm.Build
	ports    map[Listener]string
	options  []string // of the server's JVM
	settings map[string]string
	server   *jvm.Process
	clients  *jvm.Process
}

// Start formats a broker in the directory dir, and returns once it is ready. The caller must close it.
func Start(ctx context.Context, dir string, opts Options) (*Broker, error) {
	build, err := jvm.Install(ctx, jvm.Project{Name: "kafka", Version: Version, Files: java})
	if err != nil {
		return nil, err
	}
	b := &Broker{CA: testcert.NewCA(), build: build}
	if err := b.configure(ctx, dir, opts); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	// Snappy and others unpack a library into the temporary directory, and a killed JVM leaves it there.
	ownTemp := "-Djava.io.tmpdir=" + dir
	b.options = append(b.options, ownTemp)
	if b.clients, err = build.Start(append(jvm.Quick(), ownTemp), "Clients", b.Addr(Plaintext)); err != nil {
		return nil, err
	}
	if err := b.Restart(ctx); err != nil {
		b.clients.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) configure(ctx context.Context, dir string, opts Options) error {
	listeners := []Listener{Plaintext, TLS, MutualTLS, SASL, SASLTLS, controller}
	ports, err := loopback.FreePorts(len(listeners))
	if err != nil {
		return err
	}
	b.ports = map[Listener]string{}
	var bound, advertised []string
	for i, l := range listeners {
		b.ports[l] = ports[i]
		bound = append(bound, string(l)+"://127.0.0.1:"+ports[i])
		advertised = append(advertised, string(l)+"://"+b.Addr(l))
	}
	b.settings = map[string]string{
		"process.roles":             "broker,controller",
		"node.id":                   "1",
		"controller.quorum.voters":  "1@" + b.Addr(controller),
		"controller.listener.names": string(controller),
		"listeners":                 strings.Join(bound, ","),
		"advertised.listeners":      strings.Join(advertised, ","),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSL:SSL,MUTUAL:SSL," +
			"SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
		"log.dirs":                         filepath.Join(dir, "log"),
		"log.retention.ms":                 "-1", // keep records with old timestamps
		"offsets.topic.replication.factor": "1",
		"offsets.topic.num.partitions":     "1",
		// A killed broker, or a killed member of a group, is replaced within seconds.
		"broker.heartbeat.interval.ms":     "500",
		"broker.session.timeout.ms":        "5000",
		"group.min.session.timeout.ms":     "1000",
		"group.initial.rebalance.delay.ms": "0",
	}
	if err := b.secure(ctx, dir, opts.KDC); err != nil {
		return err
	}
	maps.Copy(b.settings, opts.Settings)
	if !opts.FullSpeed {
		b.options = append(b.options, jvm.Quick()...)
	}
	return nil
}

func (b *Broker) secure(ctx context.Context, dir string, k *kdc.KDC) error {
	keystore, err := b.CA.Server().WriteKeystore(dir, testcert.JKS)
	if err != nil {
		return err
	}
	truststore, err := b.CA.WriteTruststore(dir, testcert.JKS)
	if err != nil {
		return err
	}
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	modules := map[string]string{
		"PLAIN":         fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", User, Password),
		"SCRAM-SHA-256": scram,
		"SCRAM-SHA-512": scram,
	}
	if k != nil {
		service, err := k.Add(ctx, "kafka/localhost")
		if err != nil {
			return err
		}
		modules["GSSAPI"] = KerberosModule(service)
		b.options = append(b.options, k.Option())
	}
	var mechanisms []string
	for mechanism, module := range modules {
		mechanisms = append(mechanisms, mechanism)
		for _, l := range []Listener{SASL, SASLTLS} {
			b.settings[strings.ToLower("listener.name."+string(l)+"."+mechanism+".sasl.jaas.config")] = module
		}
	}
	maps.Copy(b.settings, map[string]string{
		"sasl.enabled.mechanisms":              strings.Join(mechanisms, ","),
		"sasl.kerberos.service.name":           "kafka",
		"ssl.keystore.location":                keystore,
		"ssl.keystore.password":                testcert.Password,
		"ssl.truststore.location":              truststore,
		"ssl.truststore.password":              testcert.Password,
		"listener.name.mutual.ssl.client.auth": "required",
	})
	return nil
}

// KerberosModule returns the JAAS line that logs a principal in.
func KerberosModule(p kdc.Principal) string {
	return fmt.Sprintf("com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal=%q;", p.Keytab, p.Name)
}

// Addr returns the host:port of a listener.
func (b *Broker) Addr(l Listener) string { return "localhost:" + b.ports[l] }

// Kill kills the broker, as in a crash, and waits for it to exit.
func (b *Broker) Kill() { b.server.Close() }

// Restart starts a broker that was killed on its ports and data, and returns once it is ready.
func (b *Broker) Restart(ctx context.Context) error {
	server, err := b.build.Start(b.options, "Server", User, Password)
	if err != nil {
		return err
	}
	b.server = server
	if err := server.Call(ctx, b.settings, nil); err != nil {
		server.Close()
		return fmt.Errorf("kafka: starting: %w\n%s", err, server.Log())
	}
	return nil
}

// Close kills the broker and its clients, and waits for them to exit.
func (b *Broker) Close() {
	b.clients.Close()
	b.server.Close()
}
