package sink

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/config"
)

func httpType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "http",
		Aliases: []string{"org.apache.flume.sink.http.HttpSink"},
		Help: "Posts events to `endpoint`: each body in a request of its own, as Flume does, or in batches. " +
			"[HTTP, ClickHouse and Elasticsearch](http.md) has the formats and recipes. An event with an empty body is " +
			"not posted, and counts as a loss. `defaultRollback` and `defaultBackoff` apply only to responses other than " +
			"2xx. A 2xx response is rolled back only by a `rollback` key for its code, by `rollback.2XX`, or for `\"errors\": true` in its body.\n\n" +
			"400, 409, 413 and 422 mean that an event is at fault. Unless a rollback key covers that code, the batch is split, and that event goes to the dead-letter " +
			"file with the server's message, once the server has accepted another event. So events stay in the channel " +
			"if the server refuses them all. After a response with `Retry-After`, nothing is posted for the time that it gives, up to 10 minutes.\n\n" +
			"As in Flume, the proxy comes from `-Dhttp.proxyHost` and the related properties, never from the environment, and `https` uses the " +
			"global truststore unless `truststore` is set.",
		New: func() component.Sink { return &httpSink{} },
	}
}

// An httpSink is its own [httpsink.Format].
type httpSink struct {
	httpsink.Sink
	endpoint            string
	contentType, accept string
	format              bodyFormat
	policy              statusPolicy
	hasUserInURL        bool
}

func (s *httpSink) Keys() []config.Key {
	header := func(dst *string, name, help string) *config.Setting[string] {
		return config.Func(dst, name, help, "text on one line", httpsink.ParseHeaderValue).Word()
	}
	return slices.Concat([]config.Key{
		config.Secret(&s.endpoint, httpsink.KeyEndpoint, "The URL to post to. Logs show only its scheme, host and port.").Word().Required(),
		s.format.key(),
		header(&s.contentType, "contentTypeHeader", "The value of `Content-Type`. If unset, it is `application/json` for the two JSON formats, and otherwise `text/plain`."),
		header(&s.accept, "acceptHeader", "The value of `Accept`.").Default("text/plain"),
	}, s.policy.keys(), s.SharedKeys(httpsink.Defaults{BatchSize: 1, RequestTimeout: 5 * time.Second}))
}

func (s *httpSink) Configure(setup *component.Setup) error {
	policyErr := s.policy.configure(setup)
	endpoint, err := httpsink.ParseEndpoint(s.endpoint)
	if err != nil {
		return errors.Join(policyErr, err)
	}
	s.hasUserInURL = endpoint.User != nil
	if s.BatchSize() > 1 {
		s.format = cmp.Or(s.format, formatLines)
	}
	return errors.Join(policyErr, s.Init(setup, httpsink.Options{
		Format: s, Endpoints: []*url.URL{endpoint},
		Header: http.Header{"Content-Type": {cmp.Or(s.contentType, s.format.contentType())}, "Accept": {s.accept}},
	}))
}

func (s *httpSink) Interpret(r *httpsink.Response) httpsink.Result {
	result := r.Result()
	switch {
	case r.IsSuccess() && errorsMember(r.Body) == "true":
		result = bulkResultOfBodies(r)
	case !r.IsSuccess() && s.format != formatBody:
		result = clickHouseResult(r, result)
	}
	return s.policy.apply(r, result)
}
