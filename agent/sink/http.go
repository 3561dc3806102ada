package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

func httpType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "http",
		Aliases: []string{"org.apache.flume.sink.http.HttpSink"},
		Help: "Posts each body to `endpoint`, in a transaction of its own. Headers are not sent. An event with an empty body is " +
			"not posted, and counts as a loss. `defaultRollback` and `defaultBackoff` apply only to responses other than " +
			"2xx. A 2xx is rolled back only by a key for its code, or by `rollback.2XX`.\n\n" +
			"400, 409, 413 and 422 mean that the event is at fault. Unless a rollback key covers that code, the event goes to the dead-letter " +
			"file with the server's message, once the server has accepted another event. So events stay in the channel " +
			"if the server refuses them all. After `Retry-After` nothing is posted for that long, up to 10 minutes.\n\n" +
			"As in Flume, the proxy comes from `-Dhttp.proxyHost` and the related properties, never from the environment, and `https` uses the " +
			"global truststore.",
		New: func() component.Sink {
			return &httpSink{backoff: pace.Linear{Step: time.Second, Longest: longestPause}}
		},
	}
}

const (
	keyEndpoint       = "endpoint"
	keyRequestTimeout = "requestTimeout"

	// maxImmediateAttempts bounds the retries without backoff, so that a sink group gets
	// to try another sink.
	maxImmediateAttempts = 3

	longestPause = 5 * time.Second
)

type httpSink struct {
	endpoint                       string
	contentType, accept            string
	connectTimeout, requestTimeout time.Duration
	policy                         statusPolicy

	url        *url.URL
	origin     string // the part of endpoint that messages show, since the rest may hold secrets
	secrets    *strings.Replacer
	client     *http.Client
	health     *component.Health
	goroutines *component.Goroutines
	empty      *atomic.Int64

	backoff  pace.Linear // after a response for which the backoff keys are true
	resumeAt time.Time
	lastErr  error // the response that set resumeAt
	// refusing is whether the server has refused an event, and accepted none since.
	refusing bool
}

func (s *httpSink) Keys() []config.Key {
	header := func(dst *string, name, help string) config.Key {
		return config.Func(dst, name, help, "text on one line", parseHeaderValue).Word().Default("text/plain")
	}
	return append([]config.Key{
		config.Secret(&s.endpoint, keyEndpoint, "The URL to post to. Logs show only its scheme, host and port.").Word().Required(),
		config.Duration(&s.connectTimeout, "connectTimeout", "Timeout for connecting, and separately for the TLS handshake.").
			Default(5 * time.Second).Min(time.Millisecond),
		config.Duration(&s.requestTimeout, keyRequestTimeout, "Timeout for the server to read more of a request, and then to respond.").
			Default(5 * time.Second).Min(time.Millisecond),
		header(&s.contentType, "contentTypeHeader", "The value of `Content-Type`."),
		header(&s.accept, "acceptHeader", "The value of `Accept`."),
	}, s.policy.keys()...)
}

func parseHeaderValue(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("contains a control character")
	}
	return text, nil
}

func (s *httpSink) Configure(setup *component.Setup) error {
	s.health, s.goroutines, s.empty = setup.Health, setup.Goroutines, setup.Counters.Counter("EmptyEventCount")
	policyErr := s.policy.configure(setup)
	endpoint, err := url.Parse(s.endpoint)
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return errors.Join(policyErr, &config.ConfigError{Key: keyEndpoint, Want: "a URL such as http://host:8080/path or https://host/path"})
	}
	s.url, s.origin, s.secrets = endpoint, endpoint.Scheme+"://"+endpoint.Host, secretsOf(endpoint)
	s.client, err = newHTTPClient(endpoint, s.connectTimeout, setup)
	if err != nil {
		err = &config.ConfigError{Key: keyEndpoint, Err: err}
	}
	return errors.Join(policyErr, err)
}

// BatchSize is one, so that a rollback never includes an event that was already posted.
func (*httpSink) BatchSize() int { return 1 }

func (*httpSink) Open(context.Context) error { return nil }

func (s *httpSink) Close(context.Context) error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *httpSink) Write(ctx context.Context, batch *component.Batch) error {
	for _, e := range batch.Events {
		if len(e.Body) == 0 {
			s.skipEmpty(batch, e)
			continue
		}
		if err := s.deliver(ctx, batch, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *httpSink) skipEmpty(batch *component.Batch, e event.Event) {
	if s.refusing {
		// The agent would treat a skipped event as proof that the server accepts others.
		batch.Refuse(component.Refusal{Event: e, Err: errors.New("the event has an empty body, which is never posted"), ByDestination: true})
		return
	}
	s.empty.Add(1)
	s.health.ReportLoss(component.Loss{Reason: "empty_body", Events: 1}, "an event with an empty body was not posted")
}

func (s *httpSink) deliver(ctx context.Context, batch *component.Batch, e event.Event) error {
	if err := s.waitToResume(ctx); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		response, err := s.post(ctx, e.Body)
		if err != nil {
			return fmt.Errorf("posting to %s: %w", s.origin, err)
		}
		action, backoff := s.policy.of(response)
		if action != commit {
			s.lastErr = s.responseError(response)
		}
		// After a rollback the agent backs off, so the sink need not.
		s.setPause(backoff && action != rollBack, response.retryAfter)
		switch action {
		case commit:
			s.refusing = false
			return nil
		case deadLetter, refuseEvent:
			s.refusing = s.refusing || action == refuseEvent
			batch.Refuse(component.Refusal{Event: e, Err: s.lastErr, ByDestination: action == refuseEvent})
			return nil
		case rollBack:
			if backoff || response.retryAfter > 0 || attempt == maxImmediateAttempts || ctx.Err() != nil {
				return s.lastErr
			}
		}
	}
}

func (s *httpSink) post(ctx context.Context, body []byte) (httpResponse, error) {
	ctx, cancel := component.Outlive(ctx, inFlightGrace)
	defer cancel()
	ctx, stopWatching := withIdleTimeout(ctx, s.requestTimeout, s.goroutines)
	defer stopWatching()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint, bytes.NewReader(body))
	if err != nil {
		return httpResponse{}, withoutURL(err)
	}
	request.Header.Set("Content-Type", s.contentType)
	request.Header.Set("Accept", s.accept)
	response, err := s.client.Do(request)
	if err != nil {
		return httpResponse{}, withoutURL(err)
	}
	defer response.Body.Close()
	return readResponse(response), nil
}

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func (s *httpSink) setPause(backoff bool, retryAfter time.Duration) {
	pause := retryAfter
	if backoff {
		pause = max(pause, s.backoff.NextBackOff())
	} else {
		s.backoff.Reset()
	}
	s.resumeAt = time.Now().Add(pause)
}

// waitToResume waits for a short pause to end. It fails during a long one, so that a
// sink group tries another sink.
func (s *httpSink) waitToResume(ctx context.Context) error {
	switch wait := time.Until(s.resumeAt); {
	case wait > longestPause:
		return s.lastErr
	case wait > 0 && !pace.Sleep(ctx, wait):
		return ctx.Err()
	}
	return nil
}
