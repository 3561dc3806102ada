// Package millrace is a Go client SDK for Apache Flume. This package has no code,
// and is a guide to the others.
//
// # Sending events
//
// A client from [example.com/millrace/rpcclient] sends events over Avro or Thrift
// RPC, and waits until an agent's channel holds them:
//
//	client, err := rpcclient.NewAvro("collector:41414", rpcclient.WithRequestTimeout(5*time.Second))
//	if err != nil {
//		return err
//	}
//	defer client.Close()
//	return client.Append(ctx, event.NewText("hello", map[string]string{"host": "web-1"}))
//
// The same package has failover, load balancing, routing by key, TLS, and hosts that
// change while the client runs. It takes the properties of Flume's Java SDK, from a
// map, a file or the environment.
//
// A nil error means that every event is stored, and any other says which are.
// Delivery is at least once: after a timeout, an event may arrive twice.
//
// # Sending without waiting
//
//   - [example.com/millrace/producer] buffers events, in memory or on disk, and
//     delivers them in batches through any client.
//   - [example.com/millrace/sloghandler] sends the logs of log/slog, log, zap and
//     zerolog through a producer.
//
// # Receiving events
//
//   - [example.com/millrace/rpcserver] serves AvroSourceProtocol and
//     ThriftSourceProtocol on one port, and passes events to your handler.
//   - [example.com/millrace/testserver] is an agent for tests, with faults on demand.
//
// # The parts underneath
//
//   - [example.com/millrace/event] defines an event: a body and headers.
//   - [example.com/millrace/hostselector] lets you order the hosts of a
//     load-balancing client with a HostSelector.
//   - [example.com/millrace/orderselector] has the OrderSelector, which gives order
//     and backoff to destinations of any kind.
//   - [example.com/millrace/config] reads Java .properties files.
//   - [example.com/millrace/avro], [example.com/millrace/thriftgen] and
//     [example.com/millrace/idl] hold the two protocols.
//
// # Other modules
//
// These are separate, so that the SDK brings none of their dependencies.
//
//   - example.com/millrace/contrib/kerberos: Kerberos on Thrift.
//   - example.com/millrace/contrib/otel: OpenTelemetry logs and traces.
//   - example.com/millrace/contrib/prom: Prometheus metrics.
//   - example.com/millrace/agent: an agent that runs flume.conf files, to embed in
//     a program. The command millrace is that agent as one binary.
package millrace
