package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const (
	keyServers     = "kafka.bootstrap.servers"
	producerPrefix = "kafka.producer."
	consumerPrefix = "kafka.consumer."

	// minTimeout and maxTimeout are the limits of the client library.
	minTimeout = 100 * time.Millisecond
	maxTimeout = 15 * time.Minute
)

// bootstrap holds the keys that give a cluster's addresses.
type bootstrap struct {
	servers   []string
	zookeeper string
}

func (b *bootstrap) keys() []config.Key {
	return []config.Key{
		config.List(&b.servers, keyServers, "Some of the cluster's brokers, as `host:port`. It must be set.").Alias("brokerList"),
		config.String(&b.zookeeper, "zookeeperConnect", "No effect: ZooKeeper is never contacted."),
	}
}

func (b *bootstrap) configure(setup *component.Setup) error {
	const want = "brokers as host:port, separated by commas"
	switch {
	case len(b.servers) == 0 && b.zookeeper != "":
		return &config.ConfigError{Key: "zookeeperConnect", Err: errors.New("finding brokers through ZooKeeper is not supported"), Want: keyServers + ", with " + want}
	case len(b.servers) == 0:
		return &config.ConfigError{Key: keyServers, Err: config.ErrNotSet, Want: want}
	case b.zookeeper != "":
		setup.Warn("zookeeperConnect", "has no effect: brokers come from "+keyServers+", and offsets are not copied from ZooKeeper")
	}
	for i, server := range b.servers {
		// Java's client accepts and ignores a listener name, as in PLAINTEXT://host:port.
		if _, address, found := strings.Cut(server, "://"); found {
			server = address
		}
		host, port, err := net.SplitHostPort(server)
		if number, _ := strconv.Atoi(port); err != nil || host == "" || number < 1 || number > 65535 {
			return &config.ConfigError{Key: keyServers, Value: b.servers[i], Want: want}
		}
		b.servers[i] = strings.ToLower(server)
	}
	return nil
}

// A connection holds the client properties that producers and consumers share.
type connection struct {
	prefix     string
	servers    []string
	log        *slog.Logger
	goroutines *component.Goroutines
	security   security

	clientID                                                            string
	requestTimeout, dialTimeout, idleTimeout, metadataAge, retryBackoff time.Duration
	others                                                              config.Properties
}

func (c *connection) keys(prefix string) []config.Key {
	c.prefix = prefix
	return slices.Concat([]config.Key{
		config.String(&c.clientID, prefix+"client.id", "The client ID sent to the brokers.").Word().Default("millrace"),
		config.Duration(&c.requestTimeout, prefix+"request.timeout.ms", "How long a broker may take to respond.").
			Default(10 * time.Second).Min(minTimeout),
		config.Duration(&c.dialTimeout, prefix+"socket.connection.setup.timeout.ms", "How long connecting may take.").
			Default(10 * time.Second).Min(minTimeout),
		config.Duration(&c.idleTimeout, prefix+"connections.max.idle.ms", "How long an idle connection stays open, at most 15 minutes.").
			Default(9 * time.Minute).Min(minTimeout),
		config.Duration(&c.metadataAge, prefix+"metadata.max.age.ms", "How often to look for new topics and partitions.").
			Default(30 * time.Second),
		config.Duration(&c.retryBackoff, prefix+"retry.backoff.ms", "The delay before a failed request is retried. It grows to ten times this value.").
			Default(100 * time.Millisecond),
	}, c.security.keys(prefix), []config.Key{
		config.Prefix(&c.others, prefix, "Other properties of Java's client are ignored with a warning. An unsupported security property is an error."),
	})
}

func (c *connection) configure(setup *component.Setup, servers []string) error {
	c.servers, c.log, c.goroutines = servers, setup.Log, setup.Goroutines
	c.metadataAge = min(max(c.metadataAge, minTimeout), time.Hour)
	errs := []error{c.security.configure(setup)}
	for _, name := range slices.Sorted(maps.Keys(c.others)) {
		if isSecurityProperty(c.others, name) {
			errs = append(errs, &config.ConfigError{
				Key: c.prefix + name, Err: errors.New("this security setting is not supported"), Want: "a security property listed in docs/agent/kafka.md",
			})
		} else {
			setup.Warn(c.prefix+name, "this property of Java's Kafka client has no effect here")
		}
	}
	return errors.Join(errs...)
}

var errPanicked = errors.New("the client stopped after a panic")

// callRecovering calls f. If f panics, it reports the panic to the agent and returns
// errPanicked, because the caller still needs a result.
func (c *connection) callRecovering(f func() error) error {
	err := errPanicked
	c.goroutines.Run(func() { err = f() })
	return err
}

// options returns the options that producers and consumers share.
func (c *connection) options() []kgo.Opt {
	backoff := max(c.retryBackoff, 10*time.Millisecond)
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.servers...),
		kgo.ClientID(c.clientID),
		kgo.Dialer(func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			err = c.callRecovering(func() (err error) {
				conn, err = c.dial(ctx, network, address)
				return err
			})
			return conn, err
		}),
		kgo.RequestTimeoutOverhead(min(c.requestTimeout, maxTimeout)),
		kgo.ConnIdleTimeout(min(c.idleTimeout, maxTimeout)),
		kgo.MetadataMaxAge(c.metadataAge),
		kgo.MetadataMinAge(min(c.metadataAge, time.Second)),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return backoff * time.Duration(min(max(failures, 1), 10)) }),
		kgo.DisableClientMetrics(),
	}
	if c.security.mechanism != nil {
		opts = append(opts, kgo.SASL(c.security.mechanism))
	}
	return opts
}

// validate has the library check the combined options, without creating a client.
func (c *connection) validate(more []kgo.Opt) error {
	if err := kgo.ValidateOpts(append(c.options(), more...)...); err != nil {
		return fmt.Errorf("%s*: %w", c.prefix, err)
	}
	return nil
}

func (c *connection) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.dialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return c.security.encrypt(ctx, conn, address)
}
