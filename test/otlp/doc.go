// Package otlp runs the otlp source and sink against OpenTelemetry's Go exporters and the
// Collector's receiver, starting from the recipe in docs/agent/otlp.md.
//
//	go test -tags otlp ./test/otlp
package otlp
