// Package otel connects the Millrace SDK to OpenTelemetry. Its three parts work alone
// or together:
//
//   - [Exporter] sends the records of the OpenTelemetry log SDK to Flume.
//   - [Inject] and [Extract] carry a trace in an event's headers.
//   - [Hooks] make a span of each attempt by a client.
//
// It is a module of its own, so that only the programs that import it depend on
// OpenTelemetry. Beside OpenTelemetry's own package otel, import it as flumeotel.
package otel
