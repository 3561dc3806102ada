package rpcclient

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"example.com/millrace/config"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/orderselector"
)

type clientType string

const (
	typeDefault     clientType = "default"
	typeAvro        clientType = "avro"
	typeThrift      clientType = "thrift"
	typeFailover    clientType = "default_failover"
	typeLoadBalance clientType = "default_loadbalance"
)

// Values of the other keys that have a fixed set.
const (
	selectRoundRobin = "round_robin"
	selectRandom     = "random"
	selectFixed      = "fixed"
	selectHash       = "hash"

	protocolCompact = "compact"
	protocolBinary  = "binary"

	compressionNone    = "none"
	compressionDeflate = "deflate"

	encryptFirst  = "encrypt-first"
	compressFirst = "compress-first"
)

const (
	defaultTimeout      = 20 * time.Second
	defaultMaxEventSize = 15 << 20
	// largestEventSize keeps a frame's length within 31 bits.
	largestEventSize = 1 << 30
)

// settings are a client's options and the values of its keys. They do not change once
// its router is made.
type settings struct {
	options
	log *slog.Logger

	clientType, transport clientType
	hostKeys              hostSettings
	discovers             bool // whether a host is a dns:/// name

	maxAttempts       int // zero for one on each host
	failback, backoff bool
	selectorName      string
	hashHeader        string // empty unless events are routed by key
	maxBackoff        time.Duration

	batchSize, maxEventSize        int
	growsBatches                   bool // whether batches may exceed batchSize, which was not set
	connectTimeout, requestTimeout time.Duration
	maxConnections                 int
	resetInterval                  time.Duration
	protocol                       string
	compression, compressionOrder  string
	compressionLevel               int
	kerberos                       kerberosSettings
	tls                            tlsconfig.Settings
	currentTLS                     func() *tls.Config // nil without TLS
}

func newSettings(opts []Option) *settings {
	s := &settings{options: options{overrides: Properties{}}}
	for _, apply := range opts {
		apply(&s.options)
	}
	if s.dial == nil {
		s.dial = new(net.Dialer).DialContext
	}
	s.log = s.named(ownlog.New(s.logger))
	return s
}

// named adds the client's name to log, if it has one.
func (s *settings) named(log *slog.Logger) *slog.Logger {
	if s.name == "" {
		return log
	}
	return log.With("client", s.name)
}

// Keys describes every key that [New] takes, for reference pages and tools.
func Keys() []config.Spec {
	var specs []config.Spec
	for _, key := range newSettings(nil).keys() {
		specs = append(specs, key.Spec())
	}
	return specs
}

func (s *settings) keys() []config.Key {
	kind := []config.Key{
		config.Func(&s.clientType, KeyClientType, "The kind of client. `default` sends to one host.",
			"default, avro, thrift, default_failover (or failover), default_loadbalance (or loadbalance), or the Java class of one",
			parseClientType).Word().Default(typeDefault),
		config.Enum(&s.transport, KeyTransport, "The protocol, for any `client.type`. Avro unless `client.type` is `thrift`.",
			config.Choice(typeAvro), config.Choice(typeThrift)),
	}
	return slices.Concat(kind, s.hostKeys.keys(), s.routingKeys(), s.transportKeys(), s.kerberos.keys(), s.tls.Keys())
}

func (s *settings) routingKeys() []config.Key {
	const selectorHelp = "The order in which load balancing tries the hosts. `hash` routes each event by its key."
	selector := config.Enum(&s.selectorName, KeyHostSelector, selectorHelp,
		config.Choice(selectRoundRobin), config.Choice(selectRandom), config.Choice(selectFixed), config.Choice(selectHash)).Default(selectRoundRobin)
	if s.hostSelector != nil { // the key may name the Java class that the option replaces
		selector = config.String(&s.selectorName, KeyHostSelector, selectorHelp).Word()
	}
	return []config.Key{
		config.Int(&s.maxAttempts, KeyMaxAttempts,
			"Maximum number of attempts to send one call's events. If unset, each host is tried once. Further attempts start again from the first host, after a backoff.").Min(1),
		config.Bool(&s.failback, KeyFailback, "Whether failover returns to an earlier host once it works again.").Default(true),
		selector,
		config.String(&s.hashHeader, KeyHashHeader, "The header that holds an event's key, for `host-selector = hash`.").Word(),
		config.Bool(&s.backoff, KeyBackoff, "Whether load balancing skips a host that has failed.").Default(true),
		config.Duration(&s.maxBackoff, KeyMaxBackoff, "The longest that a host is skipped. 0 means the default.").
			Default(orderselector.DefaultMaxPenalty),
	}
}

func (s *settings) transportKeys() []config.Key {
	var ignored string
	return []config.Key{
		config.Int(&s.batchSize, KeyBatchSize, "The most events in one call. If unset, batches can grow to the limit that a Millrace agent advertises.").Default(100).Min(1),
		config.Size(&s.maxEventSize, KeyMaxEventSize, "The largest event, headers included. Java's Thrift source closes the connection at about 16 MB.").
			Default(defaultMaxEventSize).Min(1).Max(largestEventSize),
		config.Duration(&s.connectTimeout, KeyConnectTimeout, "Timeout for the DNS lookup, the connection and the handshake together.").
			Default(defaultTimeout).Min(time.Millisecond),
		config.Duration(&s.requestTimeout, KeyRequestTimeout, "Timeout for writing one call and reading its response.").
			Default(defaultTimeout).Min(time.Millisecond),
		config.Int(&s.maxConnections, KeyMaxConnections, "The most connections to each host. They open as they are needed.").Default(5).Min(1),
		config.Duration(&s.resetInterval, KeyResetConnectionInterval,
			"The age at which a connection is replaced between calls, to spread load behind a TCP balancer. Jitter shortens it by up to a fifth. 0 means never.").
			Unit(time.Second).Default(0),
		config.Enum(&s.protocol, KeyProtocol, "Thrift's encoding.", config.Choice(protocolCompact), config.Choice(protocolBinary)).
			Default(protocolCompact),
		config.Enum(&s.compression, KeyCompressionType, "Avro's compression.", config.Choice(compressionNone), config.Choice(compressionDeflate)).
			Default(compressionNone),
		config.Int(&s.compressionLevel, KeyCompressionLevel, "Deflate's compression level. Higher is smaller and slower.").Default(6).Min(0).Max(9),
		config.Enum(&s.compressionOrder, KeyCompressionOrder,
			"With both deflate and TLS: Flume 1.11 encrypts first, which saves no bytes, and Flume 1.9 compresses first.",
			config.Choice(encryptFirst), config.Choice(compressFirst)).Default(encryptFirst),
		config.String(&ignored, KeyMaxIOWorkers, "Accepted, with no effect.").Word(),
	}
}

func parseClientType(value string) (clientType, error) {
	name := strings.ToLower(value)
	if strings.HasPrefix(name, "org.apache.flume.") { // the package differs between versions
		name = name[strings.LastIndexByte(name, '.'):]
	}
	switch name {
	case "default":
		return typeDefault, nil
	case "avro", ".nettyavrorpcclient":
		return typeAvro, nil
	case "thrift", ".thriftrpcclient":
		return typeThrift, nil
	case "default_failover", "failover", ".failoverrpcclient":
		return typeFailover, nil
	case "default_loadbalance", "loadbalance", ".loadbalancingrpcclient":
		return typeLoadBalance, nil
	default:
		return "", errors.New("unknown client type")
	}
}

func (s *settings) bind(props Properties, keys []config.Key) error {
	warnings, err := config.Bind(props, keys)
	s.warn(warnings...)
	return err
}

func (s *settings) warn(warnings ...config.Warning) {
	for _, w := range warnings {
		s.log.Warn("rpcclient: configuration warning", "key", w.Key, "problem", w.Message)
	}
}

// reconcile determines the client's type and transport, and checks the keys that
// depend on each other.
func (s *settings) reconcile() error {
	var errs []error
	switch s.clientType {
	case typeAvro, typeThrift:
		if s.transport != "" && s.transport != s.clientType {
			errs = append(errs, &ConfigError{
				Key: KeyTransport, Value: string(s.transport), Want: string(s.clientType) + ", to match " + KeyClientType,
			})
		}
		s.transport = s.clientType
	case typeDefault:
		s.clientType = s.transport
	default:
	}
	if s.transport == typeThrift && s.compression == compressionDeflate {
		errs = append(errs, &ConfigError{Key: KeyCompressionType, Value: s.compression, Want: "none, because only Avro has compression"})
	}
	if s.transport != typeThrift && s.protocol == protocolBinary {
		s.warn(config.Warning{Key: KeyProtocol, Message: "has no effect: it is for Thrift, and this client uses Avro"})
	}
	if s.hostSelector != nil && s.clientType != typeLoadBalance {
		s.warn(config.Warning{Key: KeyClientType, Message: "is not default_loadbalance, so the HostSelector has no effect"})
	}
	return errors.Join(append(errs, s.reconcileHashKeys())...)
}

// reconcileHashKeys leaves s.hashHeader set only if events are routed by key.
func (s *settings) reconcileHashKeys() error {
	switch hashes := s.selectorName == selectHash && s.hostSelector == nil; {
	case hashes && s.clientType != typeLoadBalance:
		return &ConfigError{Key: KeyHostSelector, Value: selectHash, Want: "another selector, unless " + KeyClientType + " is default_loadbalance"}
	case hashes && s.hashHeader == "":
		return &ConfigError{Key: KeyHashHeader, Err: config.ErrNotSet, Want: "the header that holds an event's key, since " + KeyHostSelector + " is hash"}
	case !hashes && s.hashHeader != "":
		s.warn(config.Warning{Key: KeyHashHeader, Message: "has no effect: the selector is not hash"})
		s.hashHeader = ""
	}
	return nil
}

func (s *settings) isDecorator() bool {
	return s.clientType == typeFailover || s.clientType == typeLoadBalance
}

// newSelector returns the order and the backoff for this kind of client.
func (s *settings) newSelector() *orderselector.OrderSelector[*host] {
	if s.clientType != typeLoadBalance {
		// A client of one host has nowhere else to go. With a dns:/// name it
		// fails over among the addresses.
		alone := !s.isDecorator() && !s.discovers
		return orderselector.NewFixed[*host](nil, orderselector.Backoff{Max: s.maxBackoff, ResetOnSuccess: true, Disabled: alone})
	}
	backoff := orderselector.Backoff{Max: s.maxBackoff, Disabled: !s.backoff}
	switch {
	case s.hostSelector != nil || s.selectorName == selectFixed:
		return orderselector.NewFixed[*host](nil, backoff)
	case s.selectorName == selectRandom:
		return orderselector.NewRandom[*host](nil, backoff)
	default:
		return orderselector.NewRoundRobin[*host](nil, backoff)
	}
}
