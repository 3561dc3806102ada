package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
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
		Help: "Posts each body to `endpoint`, in a transaction of its own. Headers are not sent. An empty body is not posted, and " +
			"counts in `EmptyEventCount`. The `default` keys are for answers other than 2xx: only a key that names such a code, " +
			"or `2XX`, rolls one back.\n\n" +
			"As in Flume, the proxy comes from `-Dhttp.proxyHost` and its kin, never from the environment, and `https` uses the " +
			"global truststore.",
		Differences: new(httpSink).unlike().All,
		New:         func() component.Sink { return &httpSink{} },
	}
}

const (
	keyEndpoint = "endpoint"

	// quickAttempts bounds the retries without backoff, so that a sink group gets
	// to try another sink.
	quickAttempts = 3

	pauseIncrement = time.Second
	longestPause   = 5 * time.Second

	// longestAnswer is how much of an answer is read to keep its connection.
	longestAnswer = 256 << 10
)

type httpSink struct {
	endpoint            string
	contentType, accept string
	timeouts            httpTimeouts
	policy              statusPolicy

	url    *url.URL
	origin string // all of endpoint that messages show, since the rest may hold secrets
	client *http.Client
	log    *slog.Logger
	empty  *atomic.Int64

	pause    time.Duration
	resumeAt time.Time
}

func (s *httpSink) Keys() []config.Key {
	header := func(dst *string, name, help string) config.Key {
		return config.Func(dst, name, help, "text on one line", parseHeaderValue).Word().Default("text/plain")
	}
	return append([]config.Key{
		config.Secret(&s.endpoint, keyEndpoint, "The URL to post to. Logs show only its scheme, host and port.").Word().Required(),
		config.Duration(&s.timeouts.connect, "connectTimeout", "The time to connect, and again to shake hands for TLS.").
			Default(5 * time.Second).Min(time.Millisecond),
		config.Duration(&s.timeouts.request, "requestTimeout", "The time that the server may take to read more of a request, and to answer.").
			Default(5 * time.Second).Min(time.Millisecond),
		header(&s.contentType, "contentTypeHeader", "The value of `Content-Type`."),
		header(&s.accept, "acceptHeader", "The value of `Accept`."),
	}, s.policy.keys()...)
}

func parseHeaderValue(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("has a control character")
	}
	return text, nil
}

func (s *httpSink) Configure(setup *component.Setup) error {
	s.log, s.empty = setup.Log, setup.Counters.Counter("EmptyEventCount")
	policyErr := s.policy.configure(setup)
	endpoint, err := url.Parse(s.endpoint)
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return errors.Join(policyErr, &config.ConfigError{Key: keyEndpoint, Want: "a URL such as http://host:8080/path or https://host/path"})
	}
	s.url, s.origin = endpoint, endpoint.Scheme+"://"+endpoint.Host
	if s.client, err = newHTTPClient(endpoint, s.timeouts, setup); err != nil {
		err = &config.ConfigError{Key: keyEndpoint, Err: err}
	}
	return errors.Join(policyErr, err)
}

// BatchSize is one, so that no failure takes back an event that has been posted.
func (*httpSink) BatchSize() int { return 1 }

func (*httpSink) Open(context.Context) error { return nil }

func (s *httpSink) Close(context.Context) error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *httpSink) Write(ctx context.Context, batch *component.Batch) error {
	for _, e := range batch.Events {
		if len(e.Body) == 0 {
			s.empty.Add(1)
			s.log.Warn("an event with an empty body was not posted")
			continue
		}
		if err := s.deliver(ctx, batch, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *httpSink) deliver(ctx context.Context, batch *component.Batch, e event.Event) error {
	if err := s.waitOutPause(ctx); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		status, err := s.post(ctx, e.Body)
		if err != nil {
			return fmt.Errorf("posting to %s: %w", s.origin, err)
		}
		rollback, backoff := s.policy.of(status)
		if rollback {
			if backoff || attempt == quickAttempts {
				return s.statusError(status) // the agent pauses after a failure
			}
			continue
		}
		s.setPause(backoff)
		if !isSuccess(status) {
			batch.Refuse(component.Refusal{Event: e, Err: s.statusError(status)})
		}
		return nil
	}
}

func (s *httpSink) post(ctx context.Context, body []byte) (status int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint, bytes.NewReader(body))
	if err != nil {
		return 0, withoutURL(err)
	}
	request.Header.Set("Content-Type", s.contentType)
	request.Header.Set("Accept", s.accept)
	response, err := s.client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	if response.ContentLength != 0 {
		defer time.AfterFunc(s.timeouts.request, cancel).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, longestAnswer) // the status stands, whatever becomes of the rest
	}
	return response.StatusCode, nil
}

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func (s *httpSink) statusError(status int) error {
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", s.origin, status, http.StatusText(status)))
	switch status / 100 {
	case 2:
		text += ", which the rollback keys count as a failure"
	case 3:
		text += "; set " + keyEndpoint + " to the address that takes the events"
	}
	return errors.New(text)
}

func (s *httpSink) setPause(backoff bool) {
	if !backoff {
		s.pause = 0
		return
	}
	s.pause = min(s.pause+pauseIncrement, longestPause)
	s.resumeAt = time.Now().Add(s.pause)
}

func (s *httpSink) waitOutPause(ctx context.Context) error {
	if s.pause == 0 || pace.Sleep(ctx, time.Until(s.resumeAt)) {
		return nil
	}
	return ctx.Err()
}
