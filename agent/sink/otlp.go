package sink

import (
	"log/slog"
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

// An otlpSink is its own [httpsink.Format].
type otlpSink struct {
	httpsink.Sink
	endpoint, protocol string
	resource           config.Properties

	encoder otlp.Encoder
	health  *component.Health
	log     *slog.Logger
}

func (s *otlpSink) Keys() []config.Key {
	return append([]config.Key{
		config.Secret(&s.endpoint, httpsink.KeyEndpoint,
			"URL of the server, such as http://collector:4318. Over HTTP, "+otlp.HTTPPath+" is added unless it ends with that.").Word().Required(),
		config.Enum(&s.protocol, "protocol", "The transport and the encoding. Servers usually take gRPC on port 4317, and HTTP on 4318.",
			config.Choice(otlpProtobuf, "http"), config.Choice(otlpJSON), config.Choice(otlpGRPC)).Default(otlpProtobuf),
		config.Prefix(&s.resource, otlp.ResourcePrefix, "An attribute of the resource, such as service.name, for events that do not have the header `resource.<name>`."),
	}, s.SharedKeys(httpsink.Defaults{BatchSize: 1000, RequestTimeout: 30 * time.Second, Compression: httpsink.Gzip})...)
}

func (s *otlpSink) Configure(setup *component.Setup) error {
	endpoint, err := httpsink.ParseEndpoint(s.endpoint)
	if err != nil {
		return err
	}
	s.health, s.log = setup.Health, setup.Log
	for _, h := range event.New(nil, s.resource).Headers {
		s.encoder.Defaults.Set(otlp.ResourcePrefix+h.Key, h.Value)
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
		Format: s, Endpoints: []*url.URL{endpoint}, Path: path,
		Header: http.Header{"Content-Type": {contentType}}, GRPC: s.protocol == otlpGRPC,
	})
}
