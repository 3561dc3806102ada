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

	// shortestTimeout and longestTimeout are what the client library accepts.
	shortestTimeout = 100 * time.Millisecond
	longestTimeout  = 15 * time.Minute
)

// bootstrap holds the keys that say where a cluster is.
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
		return &config.ConfigError{Key: "zookeeperConnect", Err: errors.New("brokers are not looked up in ZooKeeper"), Want: keyServers + ", with " + want}
	case len(b.servers) == 0:
		return &config.ConfigError{Key: keyServers, Err: config.ErrNotSet, Want: want}
	case b.zookeeper != "":
		setup.Warn("zookeeperConnect", "has no effect: brokers come from "+keyServers+", and offsets are not copied from ZooKeeper")
	}
	for i, server := range b.servers {
		// Java allows, and ignores, a listener's name in front.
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

	clientID                                                        string
	requestTimeout, dialTimeout, idleTimeout, metadataAge, retryGap time.Duration
	others                                                          config.Properties
}

func (c *connection) keys(prefix string) []config.Key {
	c.prefix = prefix
	return slices.Concat([]config.Key{
		config.String(&c.clientID, prefix+"client.id", "The name that brokers know this client by.").Word().Default("millrace"),
		config.Duration(&c.requestTimeout, prefix+"request.timeout.ms", "How long a broker may take to answer.").
			Default(10 * time.Second).Min(shortestTimeout),
		config.Duration(&c.dialTimeout, prefix+"socket.connection.setup.timeout.ms", "How long connecting may take.").
			Default(10 * time.Second).Min(shortestTimeout),
		config.Duration(&c.idleTimeout, prefix+"connections.max.idle.ms", "When to close an unused connection, at most after 15 minutes.").
			Default(9 * time.Minute).Min(shortestTimeout),
		config.Duration(&c.metadataAge, prefix+"metadata.max.age.ms", "How often to look for new topics and partitions.").
			Default(30 * time.Second),
		config.Duration(&c.retryGap, prefix+"retry.backoff.ms", "The pause before a failed request is repeated. It grows to ten times as much.").
			Default(100 * time.Millisecond),
	}, c.security.keys(prefix), []config.Key{
		config.Prefix(&c.others, prefix, "Any other property of Java's client is ignored with a warning or, if it is about security, an error."),
	})
}

func (c *connection) configure(setup *component.Setup, servers []string) error {
	c.servers, c.log, c.goroutines = servers, setup.Log, setup.Goroutines
	c.metadataAge = min(max(c.metadataAge, shortestTimeout), time.Hour)
	errs := []error{c.security.configure(setup)}
	for _, name := range slices.Sorted(maps.Keys(c.others)) {
		if isProtection(c.others, name) {
			errs = append(errs, &config.ConfigError{
				Key: c.prefix + name, Err: errors.New("this security setting cannot be honoured"), Want: "one of those in docs/kafka.md",
			})
		} else {
			setup.Warn(c.prefix+name, "this property of Java's Kafka client has no effect here")
		}
	}
	return errors.Join(errs...)
}

var errPanicked = errors.New("the client stopped after a panic")

// guard runs f for the library, which expects a result even after a panic.
func (c *connection) guard(f func() error) error {
	err := errPanicked
	c.goroutines.Run(func() { err = f() })
	return err
}

// options returns what every client of c is made with.
func (c *connection) options() []kgo.Opt {
	gap := max(c.retryGap, 10*time.Millisecond)
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.servers...),
		kgo.ClientID(c.clientID),
		kgo.Dialer(func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			err = c.guard(func() (err error) {
				conn, err = c.dial(ctx, network, address)
				return err
			})
			return conn, err
		}),
		kgo.RequestTimeoutOverhead(min(c.requestTimeout, longestTimeout)),
		kgo.ConnIdleTimeout(min(c.idleTimeout, longestTimeout)),
		kgo.MetadataMaxAge(c.metadataAge),
		kgo.MetadataMinAge(min(c.metadataAge, time.Second)),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return gap * time.Duration(min(max(failures, 1), 10)) }),
		kgo.DisableClientMetrics(),
	}
	if c.security.mechanism != nil {
		opts = append(opts, kgo.SASL(c.security.mechanism))
	}
	return opts
}

// validate asks the library about combinations of values, without making a client.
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
