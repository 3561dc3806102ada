package source

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/agent/source/internal/jsonbatch"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

var httpType = component.Type[component.Source]{
	Name:    "http",
	Aliases: []string{"org.apache.flume.source.http.HTTPSource"},
	Help: "Makes a batch of each POST or GET, on any path. The JSON handler reads " +
		"`[{\"headers\":{\"k\":\"v\"},\"body\":\"text\"}]`, where both fields are optional, and numbers, booleans, " +
		"single quotes, bare words and comments are accepted. An event with other fields and no `body` is refused. " +
		"If it has a `body`, the other fields are dropped and counted as lost data. " +
		"The handlers `json_lines` and `lines` make an event of each JSON object or line, as [other shippers](collecting.md#http) send them. " +
		"These two and the JSON handler accept requests compressed with gzip or zstd. The two blob handlers make one event of the body, " +
		"with the query's parameters as headers; the morphline handler adds `Content-Type`. " +
		"The response is 200 once the channels hold the events, 400 for bad JSON, 503 if the channels are full, and, as in Flume, " +
		"500 for an empty body, a null event, an unknown charset or a missing parameter.",
	New: func() component.Source { return new(httpSource) },
}

const (
	keyMandatory     = "handler.mandatoryParameters"
	keyMaxBlobLength = "handler.maxBlobLength"

	defaultBlobLength = 100_000_000
)

type httpSource struct {
	httpPort
	handler    string
	mandatory  []string
	blobLength int
	jetty      jettyKeys
}

func (s *httpSource) Keys() []config.Key {
	return slices.Concat(withOldTLSSpellings(s.keys(s.optionalBindKey("bind", "host"), s.portKey())), []config.Key{
		config.Enum(&s.handler, "handler", "How a request is turned into events.",
			config.Choice(jsonHandler, "json"), config.Choice(jsonLinesHandler), config.Choice(linesHandler),
			config.Choice(blobHandler, "blob"), config.Choice(morphlineHandler)).
			Default(jsonHandler),
		config.List(&s.mandatory, keyMandatory, "Query parameters that a request must have, with any handler but the JSON one."),
		config.Size(&s.blobLength, keyMaxBlobLength,
			"Largest body for a blob handler, in place of max-request-size. For the morphline handler it is 100000000 if neither is set.").
			Min(1).Max(largestRequestSize),
		requestSizeKey(&s.requestSize),
		s.requestTimeoutKey(),
		config.Duration(&s.idleTimeout, "ServerConnector.idleTimeout", "How long an idle connection stays open.").
			Default(30 * time.Second),
		config.Size(&s.headerSize, "HttpConfiguration.requestHeaderSize", "Maximum size of a request's URL and headers.").
			Default(8 << 10).Min(1).Max(1 << 20),
	}, s.auth.Keys(), s.jetty.keys())
}

func withOldTLSSpellings(keys []config.Key) []config.Key {
	for _, key := range keys {
		switch key.Spec().Name {
		case tlsconfig.KeySSL:
			key.(*config.Setting[tlskeys.Switch]).Alias("enableSSL")
		case tlsconfig.KeyKeystorePassword:
			key.(*config.Setting[string]).Alias("keystorePassword")
		case tlsconfig.KeyExcludeProtocols:
			key.(*config.Setting[[]string]).Alias("excludeProtocols")
		}
	}
	return keys
}

func (s *httpSource) Configure(setup *component.Setup) error {
	if s.handler == jsonHandler && len(s.mandatory) > 0 {
		setup.Warn(keyMandatory, "has no effect on the JSON handler")
	}
	switch {
	case s.blobLength > 0 && s.isBlob():
		s.requestSize = s.blobLength
	case s.blobLength > 0:
		setup.Warn(keyMaxBlobLength, "has no effect on this handler: use max-request-size")
	case s.handler == morphlineHandler && s.requestSize == defaultRequestSize:
		s.requestSize = defaultBlobLength
	}
	err := s.configure(setup)
	return errors.Join(err, s.jetty.check(setup, &s.tcpPort))
}

func (s *httpSource) Run(ctx context.Context, out component.Output) error {
	return s.run(ctx, nil, func(ctx context.Context, w http.ResponseWriter, r *http.Request) {
		status, message := s.handle(w, r, func(memory *lease) (int, string) { return s.serve(ctx, out, w, r, memory) })
		switch status {
		case http.StatusOK:
		case http.StatusUnauthorized:
			s.auth.Admit(w, r) // writes the challenge
		case http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
			http.Error(w, message, status)
		default:
			http.Error(w, message, status)
		}
	})
}

func (s *httpSource) serve(ctx context.Context, out component.Output, w http.ResponseWriter, r *http.Request, memory *lease) (status int, message string) {
	if status := methodStatus(r.Method); status != http.StatusOK {
		w.Header().Set("Allow", "GET, HEAD, POST")
		return status, "send events with POST"
	}
	batch, err := s.read(w, r, memory)
	if err != nil {
		return s.readFailure(r, readStatus(err), err)
	}
	status, message = s.store(ctx, out, r, batch.Events)
	if status == http.StatusOK && batch.IgnoredBytes > 0 {
		s.health.ReportLoss(component.Loss{Reason: lossUnknownField, Bytes: batch.IgnoredBytes},
			"dropped JSON fields other than headers and body", "peer", r.RemoteAddr, "field", batch.IgnoredField)
	}
	return status, message
}

func methodStatus(method string) int {
	switch method {
	case http.MethodPost, http.MethodGet, http.MethodHead:
		return http.StatusOK
	case http.MethodTrace, http.MethodOptions:
		return http.StatusForbidden
	case http.MethodPut, http.MethodDelete:
		return http.StatusMethodNotAllowed
	}
	return http.StatusNotImplemented
}

func readStatus(err error) int {
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errMediaType):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, errNoMemory):
		return http.StatusServiceUnavailable
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	case errors.Is(err, jsonbatch.ErrNull), errors.Is(err, errCharset), errors.Is(err, errParameter):
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}
