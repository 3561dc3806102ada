package source

import (
	"context"
	"errors"
	"math"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/membudget"
	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/contrib/kerberos/krb5"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcserver"
)

const rpcHelp = " The response to a call is OK once the channels hold its events, or FAILED if the channels stay full for `keep-alive`. " +
	"A Millrace sender is also told why a call failed, and is asked to keep its batches within half the capacity of the smallest required channel."

var avroType = component.Type[component.Source]{
	Name:    "avro",
	Aliases: []string{"org.apache.flume.source.AvroSource"},
	Help:    "Receives events from Avro RPC clients and sinks." + rpcHelp,
	New:     func() component.Source { return new(avroSource) },
}

var thriftType = component.Type[component.Source]{
	Name:    "thrift",
	Aliases: []string{"org.apache.flume.source.ThriftSource"},
	Help:    "Receives events from Thrift RPC clients and sinks." + rpcHelp + " It can demand [Kerberos](../kerberos.md).",
	New:     func() component.Source { return new(thriftSource) },
}

const (
	defaultRequestSize = 64 << 20
	largestRequestSize = 500 << 20

	keyKerberos = "kerberos"
)

// requestSizeKey declares the limit on one request.
func requestSizeKey(dst *int) config.Key {
	return config.Size(dst, "max-request-size",
		"Maximum size of a request. Together, the requests in flight may use four times this, or 256 MiB if that is more.").
		Default(defaultRequestSize).Min(1).Max(largestRequestSize)
}

// sharedSize returns the memory for all the requests that a source has in flight.
func sharedSize(requestSize int) int {
	shared := membudget.Share(4*max(requestSize, defaultRequestSize), 4)
	if requestSize == defaultRequestSize {
		return shared
	}
	return max(shared, 2*requestSize) // the user's size holds under any memory limit
}

// An rpcSource implements the avro and thrift sources, which differ only in their keys.
type rpcSource struct {
	tcpPort
	requestSize   int
	connectionAge time.Duration
	allowed       allowedSenders
	authenticator rpcserver.Authenticator // nil unless senders must use Kerberos

	singles, batches callCounter
}

func (s *rpcSource) Keys() []config.Key {
	return append(s.keys(s.bindKey("bind").Required(), s.portKey()),
		requestSizeKey(&s.requestSize),
		s.allowed.key(),
		config.Duration(&s.connectionAge, "max-connection-age", "The age at which a connection is closed between calls, so that its sender "+
			"shows its certificate or ticket again. A Java sender reports an error and reconnects. 0 means never.").Unit(time.Second).Default(0),
		config.Unused("threads", "each connection has a goroutine, up to max-connections"))
}

func (s *rpcSource) Configure(setup *component.Setup) error {
	s.singles, s.batches = newCallCounter(setup.Counters, "Append"), newCallCounter(setup.Counters, "AppendBatch")
	if err := s.configure(setup); err != nil {
		return err
	}
	if len(s.allowed) > 0 && !s.isMutual() && !s.authenticates {
		return &config.ConfigError{
			Key: keyAllowedSenders, Err: errors.New("cannot be enforced, because senders are not authenticated"), Want: "ssl = true with a truststore, or kerberos = true",
		}
	}
	return nil
}

// limits asks senders for batches of at most half of the smallest channel, so that one can
// arrive while the sink has another.
func (s *rpcSource) limits(out component.Output) rpcserver.Limits {
	limits := rpcserver.Limits{
		CallBytes: s.requestSize, TotalBytes: sharedSize(s.requestSize), ConnectionAge: s.connectionAge,
		Connections: math.MaxInt, // the listener limits them
	}
	if bounded, ok := out.(component.Bounded); ok {
		capacity := bounded.Capacity()
		half := wire.HalfOf(capacity.Bytes)
		limits.BatchEvents = min(max(capacity.Events/2, 1), half.Events, rpcserver.DefaultBatchEvents)
		limits.BatchBytes = half.Bytes
	}
	return limits
}

func (s *rpcSource) Run(ctx context.Context, out component.Output) error {
	putting, cancel := component.Outlive(ctx, putGrace)
	defer cancel()
	server := &rpcserver.Server{
		Handler: rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
			return s.put(putting, out, events)
		}),
		TLSConfig:     s.tls,
		Authenticator: s.authenticator,
		Authorize:     s.authorize,
		Limits:        s.limits(out),
		Logger:        s.log,
		OnPanic:       s.goroutines.Panicked,
	}
	err := serveUntil(ctx, s.goroutines, server, func() error { return server.Serve(s.listeners[0]) })
	cancel()
	// This waits for the goroutines of any connections that were closed by force.
	return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
}

// The errors of channels may name paths and brokers, so senders get these reasons instead.
var (
	errChannelFull    = rpcserver.WithReason(rpcserver.ErrBusy, "a channel is full")
	errSourceStopping = rpcserver.WithReason(rpcserver.ErrBusy, "the source is stopping")
	errOverCapacity   = rpcserver.WithReason(rpcserver.ErrNeverFits, "larger than a channel can hold")
)

func (s *rpcSource) put(ctx context.Context, out component.Output, events []event.Event) error {
	calls := s.batches
	if len(events) == 1 {
		calls = s.singles
	}
	err := calls.put(ctx, out, events)
	switch {
	case errors.Is(err, component.ErrFull):
		return errChannelFull
	case errors.Is(err, context.Canceled):
		return errSourceStopping
	case errors.Is(err, component.ErrNeverFits):
		return errOverCapacity
	default:
		return err
	}
}

type avroSource struct {
	rpcSource
	compression string
	kerberos    bool
}

func (s *avroSource) Keys() []config.Key {
	return append(s.rpcSource.Keys(),
		config.Enum(&s.compression, "compression-type", "The compression that senders use. The source accepts both, whatever the value.",
			config.Choice("none"), config.Choice("deflate")).Default("none"),
		config.Bool(&s.kerberos, keyKerberos, "Only the `thrift` source has Kerberos, so true is an error.").Default(false))
}

func (s *avroSource) Configure(setup *component.Setup) error {
	var kerberosErr error
	if s.kerberos {
		kerberosErr = &config.ConfigError{
			Key: keyKerberos, Value: "true", Err: errors.New("only the thrift source has Kerberos"),
			Want: "false; ssl with a truststore authenticates senders by their certificates",
		}
	}
	return errors.Join(s.rpcSource.Configure(setup), kerberosErr)
}

type thriftSource struct {
	rpcSource
	protocol string
	login    kerberos.Config
}

func (s *thriftSource) Keys() []config.Key {
	return append(s.rpcSource.Keys(),
		config.Bool(&s.authenticates, keyKerberos, "Whether senders must authenticate with Kerberos.").Default(false),
		config.String(&s.login.Principal, kerberos.KeyAgentPrincipal, "The source's Kerberos principal. `_HOST` stands for this machine.").Word(),
		config.String(&s.login.Keytab, kerberos.KeyAgentKeytab, "The keytab of that principal. It is read again for each connection."),
		config.Enum(&s.protocol, "protocol", "The protocol that senders use. The source accepts both, whatever the value.",
			config.Choice("compact"), config.Choice("binary")).Default("compact"))
}

func (s *thriftSource) Configure(setup *component.Setup) (err error) {
	s.authRemedy = "set kerberos, or ssl with a truststore"
	if s.authenticates {
		s.login.Krb5Conf = setup.Defines[krb5.ConfigProperty]
		s.authenticator, err = kerberos.NewServerAuthenticator(s.login)
		return errors.Join(err, s.rpcSource.Configure(setup))
	}
	const noEffect = "has no effect: senders are not authenticated unless kerberos = true"
	if s.login.Principal != "" {
		setup.Warn(kerberos.KeyAgentPrincipal, noEffect)
	}
	if s.login.Keytab != "" {
		setup.Warn(kerberos.KeyAgentKeytab, noEffect)
	}
	return s.rpcSource.Configure(setup)
}
