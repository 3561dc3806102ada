package rpcclient

import (
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/hostselector"
)

// An Option sets what a property cannot hold, or overrides a property.
type Option func(*options)

type options struct {
	overrides    Properties
	name         string
	tlsConfig    *tls.Config
	authenticate func(context.Context, net.Conn, string) (net.Conn, error)
	dial         DialFunc
	resolver     Resolver
	logger       *slog.Logger
	hostSelector hostselector.HostSelector
	hooks        Hooks
}

// WithBatchSize sets [KeyBatchSize], the most events in one call to an agent.
func WithBatchSize(events int) Option { return withProperty(KeyBatchSize, strconv.Itoa(events)) }

// WithConnectTimeout sets [KeyConnectTimeout], the time to look up a name, dial and
// do the handshake. The default is 20 s.
func WithConnectTimeout(d time.Duration) Option { return withProperty(KeyConnectTimeout, d.String()) }

// WithRequestTimeout sets [KeyRequestTimeout], the time to write one call and read
// its response. The default is 20 s.
func WithRequestTimeout(d time.Duration) Option { return withProperty(KeyRequestTimeout, d.String()) }

func withProperty(key, value string) Option { return func(o *options) { o.overrides[key] = value } }

// override returns a copy of props with the values that options give.
func (o *options) override(props Properties) Properties {
	merged := maps.Clone(o.overrides)
	for key, value := range props {
		if _, overridden := o.overrides[strings.ToLower(strings.TrimSpace(key))]; !overridden {
			merged[key] = value
		}
	}
	return merged
}

// WithTLSConfig encrypts connections with config, in place of the TLS keys. If
// its ServerName is empty, each host's name is expected.
func WithTLSConfig(config *tls.Config) Option { return func(o *options) { o.tlsConfig = config } }

// A DialFunc opens a connection, as [net.Dialer.DialContext] does. It must
// return when ctx ends, and its connections must support deadlines.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// WithDialer opens connections with dial. It is given host names unresolved,
// unless there is a [Resolver] too.
func WithDialer(dial DialFunc) Option { return func(o *options) { o.dial = dial } }

// A Resolver finds the addresses of a name. A [*net.Resolver] is one.
type Resolver interface {
	// LookupHost returns IP addresses, which get the port that [KeyHosts] gives,
	// or addresses of the form host:port.
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// A WatchingResolver is a [Resolver] that pushes the changes of a dns:/// name, as
// a service registry can. The client then does not poll it.
type WatchingResolver interface {
	Resolver
	// WatchHost calls update with all the addresses of host, at once and after
	// each change, until ctx ends. update does not block or keep the slice, and
	// ignores an empty one. If WatchHost returns early, the client waits a second,
	// calls LookupHost, and watches again.
	WatchHost(ctx context.Context, host string, update func(addresses []string)) error
}

// WithResolver looks up names with resolver, at each dial and for dns:/// hosts.
func WithResolver(resolver Resolver) Option { return func(o *options) { o.resolver = resolver } }

// WithLogger logs to logger rather than [slog.Default]. A client logs suspicious
// settings, and one line when a host goes down or comes back.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithHostSelector lets selector order the hosts of a load-balancing client,
// whatever [KeyHostSelector] names.
func WithHostSelector(selector hostselector.HostSelector) Option {
	return func(o *options) { o.hostSelector = selector }
}

// WithHooks reports what the client does to hooks. It may be given more than
// once: all the hooks run, in the order given.
func WithHooks(hooks Hooks) Option { return func(o *options) { o.hooks = o.hooks.then(hooks) } }

// WithName names the client in its [Stats], hooks and log lines, and in the
// errors of a client that it is nested in.
func WithName(name string) Option { return func(o *options) { o.name = name } }
