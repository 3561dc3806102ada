package source

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/otlp"
	"example.com/millrace/agent/source/internal/jsonbatch"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var otlpType = component.Type[component.Source]{
	Name: "otlp",
	Help: "Receives OpenTelemetry logs over gRPC, and over HTTP as protobuf or JSON, all on one port. " +
		"A record's body is the event's body, and its time, severity, ids and attributes are headers. " +
		"It responds once the channels hold the events, and asks the sender to retry if they are full. See [OTLP](otlp.md).",
	New: func() component.Source { return new(otlpSource) },
}

const (
	// otlpIdleTimeout is longer than that of Go's exporters, so that they close first.
	otlpIdleTimeout = 2 * time.Minute
	otlpHeaderSize  = 32 << 10
	otlpMaxStreams  = 100
)

type otlpSource struct{ httpPort }

func (s *otlpSource) Keys() []config.Key {
	return slices.Concat(s.keys(s.optionalBindKey("bind", "host"), s.portKey()),
		[]config.Key{requestSizeKey(&s.requestSize), s.requestTimeoutKey()}, s.auth.Keys())
}

func (s *otlpSource) Configure(setup *component.Setup) error {
	s.idleTimeout, s.headerSize = otlpIdleTimeout, otlpHeaderSize
	return s.configure(setup)
}

func (s *otlpSource) Run(ctx context.Context, out component.Output) error {
	// Frames keep their usual size, since each connection holds a buffer for the largest.
	http2 := &http.HTTP2Config{MaxConcurrentStreams: otlpMaxStreams, MaxReadFrameSize: 16 << 10, WriteByteTimeout: responseTimeout}
	return s.run(ctx, http2, func(ctx context.Context, w http.ResponseWriter, r *http.Request) {
		call := newOTLPCall(w, r)
		status, message := s.handle(w, r, func(memory *lease) (int, string) { return s.serve(ctx, out, call, memory) })
		// A sender drops its records after either of these, though nothing is wrong with them.
		if status == http.StatusInternalServerError || status == http.StatusRequestTimeout {
			status = http.StatusServiceUnavailable
		}
		call.respond(status, message)
	})
}

// serve returns the outcome as an HTTP status, for gRPC too.
func (s *otlpSource) serve(ctx context.Context, out component.Output, call otlpCall, memory *lease) (status int, message string) {
	if status, err := call.check(); err != nil {
		return s.readFailure(call.r, status, err)
	}
	events, err := s.read(call, memory)
	if err != nil {
		return s.readFailure(call.r, readStatus(err), err)
	}
	if mayNotFit(out, events) {
		out = inParts{out, call.r.Context(), s.requestTimeout}
	}
	return s.store(ctx, out, call.r, events)
}

func (s *otlpSource) read(call otlpCall, memory *lease) ([]event.Event, error) {
	var request []byte
	var err error
	if call.isGRPC() {
		request, err = s.readGRPC(call, memory)
	} else {
		request, err = s.readMessage(call, call.r.Body, call.r.ContentLength, contentCoding(call.r), memory)
	}
	if err != nil {
		return nil, err
	}
	if call.mediaType == otlp.ContentJSON && len(request) > 0 {
		return otlp.DecodeJSON(request, memory)
	}
	return otlp.Decode(request, memory)
}

// ReadSample takes requests in JSON, one after another, as the Collector's file exporter
// writes them.
func (s *otlpSource) ReadSample(_ string, sample []byte) (all []event.Event, err error) {
	err = splitObjects(bytes.Clone(bytes.TrimPrefix(sample, []byte("\ufeff"))), func(request []byte) error {
		events, err := otlp.DecodeJSON(bytes.Clone(request), unlimitedLease())
		all = append(all, events...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("want requests in OTLP's JSON: %w", err)
	}
	return all, nil
}

// mayNotFit reports whether events may be too large for a channel, once interceptors have
// added to them.
func mayNotFit(out component.Output, events []event.Event) bool {
	bounded, ok := out.(component.Bounded)
	if !ok {
		return false
	}
	size, capacity := component.SizeOf(events), bounded.Capacity()
	memory := size.Bytes + size.Events*jsonbatch.EventCost + size.Headers*jsonbatch.HeaderCost
	return size.Events > capacity.Events || memory > capacity.Bytes/2
}

// inParts stores a batch that is larger than a channel piece by piece, for as long as its
// sender waits. An OTLP sender does not split a batch that is refused for its size: it drops it.
type inParts struct {
	component.Output
	request context.Context
	timeout time.Duration
}

func (p inParts) Put(ctx context.Context, events []event.Event) error {
	waiting, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	defer context.AfterFunc(p.request, cancel)()
	err := p.PutWait(waiting, events)
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", component.ErrFull, err)
	}
	return err
}
