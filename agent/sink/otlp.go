package sink

import (
	"net/http"
	"net/url"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/agent/internal/otlp"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func otlpType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name: "otlp",
		Help: "Sends events as OpenTelemetry log records, over gRPC or HTTP. The body is the record's body, " +
			"and headers are its time, severity, ids and attributes. See [OTLP](otlp.md).",
		New: func() component.Sink { return new(otlpSink) },
	}
}

// The protocols, as OpenTelemetry's SDKs name them.
const (
	otlpProtobuf = "http/protobuf"
	otlpJSON     = "http/json"
	otlpGRPC     = "grpc"
)

type otlpSink struct {
	httpsink.Sink
	endpoint, protocol string
	resource           config.Properties
}

func (s *otlpSink) Keys() []config.Key {
	return append([]config.Key{
		config.Secret(&s.endpoint, httpsink.KeyEndpoint,
			"URL of the server, such as http://collector:4318. Over HTTP, "+otlp.HTTPPath+" is added unless it ends with that.").Word().Required(),
		config.Enum(&s.protocol, "protocol", "The transport and the encoding. Servers usually take gRPC on port 4317, and HTTP on 4318.",
			config.Choice(otlpProtobuf, "http"), config.Choice(otlpJSON), config.Choice(otlpGRPC)).Default(otlpProtobuf),
		config.Prefix(&s.resource, otlp.ResourcePrefix, "An attribute of the resource, such as service.name, for the events that have no such header."),
	}, s.SharedKeys(httpsink.Defaults{BatchSize: 1000, RequestTimeout: 30 * time.Second, Compression: httpsink.Gzip})...)
}

func (s *otlpSink) Configure(setup *component.Setup) error {
	endpoint, err := httpsink.ParseEndpoint(s.endpoint)
	if err != nil {
		return err
	}
	format := &otlpFormat{protocol: s.protocol, health: setup.Health, log: setup.Log}
	format.encoder.Defaults = event.New(nil, s.resource).Headers
	for i := range format.encoder.Defaults {
		format.encoder.Defaults[i].Key = otlp.ResourcePrefix + format.encoder.Defaults[i].Key
	}
	path, contentType := otlp.HTTPPath, otlp.ContentProtobuf
	switch s.protocol {
	case otlpJSON:
		contentType = otlp.ContentJSON
	case otlpGRPC:
		path, contentType = otlp.GRPCPath, otlp.ContentGRPC
		endpoint.Path, endpoint.RawPath = "", "" // as OpenTelemetry's exporters ignore it
	}
	return s.Init(setup, httpsink.Options{
		Format: format, Endpoints: []*url.URL{endpoint}, Path: path,
		Header: http.Header{"Content-Type": {contentType}}, GRPC: s.protocol == otlpGRPC,
	})
}
