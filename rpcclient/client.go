// Package rpcclient sends events to Flume agents over Avro or Thrift RPC, with
// failover and load balancing.
//
// Start with [NewAvro] for one agent, or with [New] for the properties that the
// Java SDK takes. Neither touches the network, so a program can start while its
// agents are down.
//
// A nil error means that an agent's channel holds every event. Delivery is at
// least once: after a timeout or a broken connection the agent may already
// hold events that are then sent again. A client is still usable after an error, and is
// safe for concurrent use, so make one and share it.
//
// # Order
//
// If a caller sends each call's unstored events again before any later event, the
// first copy of each event is stored in order. An attempt that timed out can still be
// stored at any later time, so duplicates have no order. Nor have concurrent calls.
//
// # Several hosts
//
// [KeyClientType] chooses failover or load balancing, and [NewFailover] and
// [NewLoadBalancing] nest whole clients. With [KeyHostSelector] set to "hash", events
// with the same value of the header that [KeyHashHeader] names go to one host until
// that host is lost. [SetHosts] or a [WatchingResolver] changes the hosts of a running
// client.
//
// # Settings and monitoring
//
// Properties come from a map, [LoadProperties] or [PropertiesFromEnv], and [Keys]
// describes them all. [StatsOf] and [WithHooks] report what a client does.
package rpcclient

import (
	"context"

	"example.com/millrace/config"
	"example.com/millrace/event"
)

// An RpcClient sends events and waits until they are stored.
//
// The clients of this package return only [*DeliveryError] from Append and
// AppendBatch. Each of their waits ends with the context, a timeout or Close,
// and they do not read the events after returning.
type RpcClient interface {
	// Append sends one event. Concurrent calls that would otherwise wait for a
	// connection are merged into one batch.
	Append(ctx context.Context, e event.Event) error
	// AppendBatch sends the events in order (each key's, with routing by key), in chunks
	// of at most [NextBatchSize] events and 8 MiB. With no events it does nothing.
	AppendBatch(ctx context.Context, events []event.Event) error
	// BatchSize returns the most events that go in one call to an agent, unless
	// [NextBatchSize] has grown. It never changes.
	BatchSize() int
	// IsActive is true until Close: a client reconnects by itself.
	IsActive() bool
	// Close ends the calls in flight with ErrClosed, and leaves no goroutine or
	// connection behind. It may be called more than once.
	Close() error
}

// A Prober is a client that can test its agent without sending events. A
// decorator uses that to find out, in the background, that a child works again.
type Prober interface {
	// Probe returns nil if an agent responds. An error that wraps
	// [errors.ErrUnsupported] leaves the test to a real call.
	Probe(ctx context.Context) error
}

// Properties configure a client, by the keys that the Java SDK uses.
type Properties = config.Properties

// LoadProperties reads a Java .properties file.
func LoadProperties(path string) (Properties, error) { return config.Load(path) }

// New returns the kind of client that [KeyClientType] names: an
// [*AvroRpcClient] by default, or a [*ThriftRpcClient], [*FailoverRpcClient] or
// [*LoadBalancingRpcClient]. Its error joins a [*ConfigError] for every wrong
// property. An unknown key is logged as a warning.
func New(props Properties, opts ...Option) (RpcClient, error) {
	r, err := build(props, opts)
	switch {
	case err != nil:
		return nil, err
	case r.clientType == typeFailover:
		return &FailoverRpcClient{r}, nil
	case r.clientType == typeLoadBalance:
		return &LoadBalancingRpcClient{r}, nil
	case r.clientType == typeThrift:
		return &ThriftRpcClient{r}, nil
	default:
		return &AvroRpcClient{r}, nil
	}
}

// An AvroRpcClient sends to one agent's Avro source.
type AvroRpcClient struct{ *router }

// NewAvro returns a client with default settings for the agent at address, which
// is host:port.
func NewAvro(address string, opts ...Option) (*AvroRpcClient, error) {
	r, err := build(Properties{KeyHosts: address}, opts)
	if err != nil {
		return nil, err
	}
	return &AvroRpcClient{r}, nil
}

// A ThriftRpcClient sends to one agent's Thrift source.
type ThriftRpcClient struct{ *router }

// NewThrift is like [NewAvro] for a Thrift source.
func NewThrift(address string, opts ...Option) (*ThriftRpcClient, error) {
	r, err := build(Properties{KeyHosts: address, KeyClientType: string(typeThrift)}, opts)
	if err != nil {
		return nil, err
	}
	return &ThriftRpcClient{r}, nil
}
