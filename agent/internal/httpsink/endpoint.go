package httpsink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/orderselector"
)

const (
	// longestWait is the longest pause that a batch waits for. During a longer one the sink
	// fails, so that its group tries another.
	longestWait = 5 * time.Second

	// maxImmediateAttempts bounds how often a Busy request is sent, for the same reason.
	maxImmediateAttempts = 3

	conditionEndpointsDown = "hosts_down"
)

// An endpoint is one URL of the destination.
type endpoint struct {
	url    *url.URL
	origin string // the part of the URL that messages show, since the rest may hold secrets
	client *http.Client
	pause  atomic.Pointer[pause]
}

// A pause is a time during which nothing may be sent to an endpoint.
type pause struct {
	until  time.Time
	reason error
}

func (s *Sink) newEndpoint(base *url.URL, transport *http.Transport) *endpoint {
	full := new(*base)
	if api := s.options.Path; api != "" {
		// Servers' manuals give the URL both with and without the API's path.
		complete := func(path string) string { return strings.TrimSuffix(strings.TrimRight(path, "/"), api) + api }
		full.Path, full.RawPath = complete(base.Path), complete(base.EscapedPath())
	}
	if s.options.Query != "" {
		full.RawQuery = strings.TrimPrefix(base.RawQuery+"&"+s.options.Query, "&")
	}
	e := &endpoint{
		url: full, origin: base.Scheme + "://" + base.Host,
		client: &http.Client{Transport: transport, CheckRedirect: checkRedirect},
	}
	e.pause.Store(new(pause))
	return e
}

// send tries the endpoints until one has not failed.
func (d *delivery) send(r *request) Result {
	s := d.sink
	var (
		walk   orderselector.Walk[*endpoint]
		result Result
	)
	s.selector.Start(&walk)
	for attempt, ok := walk.Next(); ok; attempt, ok = walk.Next() {
		paused := attempt.Item.pause.Load()
		wait := time.Until(paused.until)
		isReady := wait <= 0
		if !isReady && wait <= longestWait && !walk.HasAlternative() {
			isReady = pace.Sleep(d.waitCtx, wait)
		}
		if !isReady {
			attempt.Cancel()
			result = Result{Outcome: Failed, Err: cmp.Or(result.Err, paused.reason)}
			continue
		}
		result = d.sendTo(attempt.Item, r)
		switch {
		case result.Outcome != Failed:
			changed := attempt.Succeed()
			if changed {
				s.reportEndpoints(nil)
			}
			return result
		case d.requestCtx.Err() != nil:
			attempt.Cancel()
			return result
		}
		changed := attempt.Fail()
		if changed {
			s.reportEndpoints(result.Err)
		}
	}
	return result
}

// sendTo never returns Busy.
func (d *delivery) sendTo(e *endpoint, r *request) Result {
	for attempt := 1; ; attempt++ {
		result := d.sink.post(d.requestCtx, e, r)
		if result.Pause > 0 {
			reason := cmp.Or(result.Err, errors.New(e.origin+" asked for a pause"))
			e.pause.Store(&pause{until: time.Now().Add(min(result.Pause, maxRetryAfter)), reason: reason})
		}
		if result.Outcome != Busy {
			return result
		}
		if result.Pause > 0 || attempt == maxImmediateAttempts || d.waitCtx.Err() != nil {
			return Result{Outcome: Failed, Err: result.Err}
		}
	}
}

func (s *Sink) post(ctx context.Context, e *endpoint, r *request) Result {
	ctx, watchdog := s.watch(ctx)
	defer func() { r.inUse = !watchdog.stop() || r.inUse }()
	failed := func(err error) Result {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return Result{Outcome: Failed, Err: fmt.Errorf("posting to %s: %w", e.origin, err)}
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(r.body))
	if err != nil {
		return failed(err)
	}
	post.URL, post.Header, post.Host = e.url, s.header, s.header.Get("Host")
	received, err := e.client.Do(post)
	if err != nil {
		return failed(err)
	}
	defer received.Body.Close()

	buffer := compress.Borrow()
	defer compress.Return(buffer)
	response := Response{Events: r.events, origin: e.origin, secrets: s.secrets}
	response.read(received, buffer, maxResponseSize+r.events*maxItemSize+2*r.size)
	result := s.options.Format.Interpret(&response)
	result.Pause = max(result.Pause, response.RetryAfter)
	return result
}

// reportEndpoints keeps a condition raised while some of several endpoints are down.
func (s *Sink) reportEndpoints(cause error) {
	if len(s.endpoints) == 1 {
		return
	}
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.endpointErr = cmp.Or(cause, s.endpointErr)
	down := 0
	for _, e := range s.endpoints {
		if s.selector.Status(e).Down {
			down++
		}
	}
	if down == 0 {
		s.health.Clear(conditionEndpointsDown)
		return
	}
	s.health.Raise(component.Condition{
		Kind: conditionEndpointsDown, Err: s.endpointErr,
		Summary:  fmt.Sprintf("%d of %d endpoints failing", down, len(s.endpoints)),
		NextStep: "Check the servers that the log names, or remove them from " + KeyEndpoint + ".",
	})
}

// Probe connects to each endpoint, through any proxy, and does the TLS handshake. It sends
// no request, since a server might store a request of any method as an event.
func (s *Sink) Probe(ctx context.Context) []component.Finding {
	return background.Gather(s.goroutines, s.endpoints, func(e *endpoint) []component.Finding {
		return []component.Finding{e.probe(ctx)}
	})
}

func (e *endpoint) probe(ctx context.Context) component.Finding {
	transport := e.client.Transport.(*http.Transport)
	address := net.JoinHostPort(e.url.Hostname(), cmp.Or(e.url.Port(), defaultPorts[e.url.Scheme]))
	found := component.Finding{Target: "connecting to " + e.origin}
	if proxy, _ := transport.Proxy(nil); proxy != nil && e.url.Scheme == "http" {
		found.Note = "only the proxy was tried"
	}
	conn, err := transport.NewClientConn(ctx, e.url.Scheme, address)
	if err != nil {
		found.Err = tlsconfig.Explain(err)
	} else {
		_ = conn.Close() // nothing was sent on it
	}
	return found
}
