package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/agent/internal/membudget"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const (
	keyTopic     = "kafka.topic"
	defaultTopic = "default-flume-topic"
	// maxTopics limits the number of topics that a sink caches, since headers can name any.
	maxTopics = 10_000

	// A failure or a stop repeats the whole transaction, so under a quota the
	// window shrinks to what is sent in about windowTime.
	windowTime                          = time.Second
	minWindow, initialWindow, maxWindow = 16 << 10, 256 << 10, 16 << 20
)

// A sink buffers events in Write, and sends them in Sync or when the window is full.
type sink struct {
	bootstrap     bootstrap
	producer      producer
	format        format
	batchSize     int
	pattern       string
	allowOverride bool
	topicHeader   string
	headers       config.Properties

	template  *bucketpath.Template
	fixed     string // the template's only result, if it has no escapes
	loops     loopGuard
	rollbacks *atomic.Int64

	topics  map[string]*topic
	name    []byte
	pending []pendingRecord
	// pendingBytes is the size of pending. When it reaches window, Write sends the records.
	pendingBytes, window int
}

var (
	_ component.Syncer    = (*sink)(nil)
	_ component.Inspector = (*sink)(nil)
)

func (s *sink) Keys() []config.Key {
	return slices.Concat(s.bootstrap.keys(), []config.Key{
		config.String(&s.pattern, keyTopic, "The topic. It may have the escapes of an HDFS path, such as `%{app}`.").Word().Default(defaultTopic).Alias("topic"),
		config.Int(&s.batchSize, "flumeBatchSize", "The most events taken at once. Batches that are waiting are sent together.").
			Default(100).Min(1).Alias("batchSize"),
		config.Bool(&s.allowOverride, "allowTopicOverride", "Let the header named by `topicHeader` override the topic.").Default(true),
		config.String(&s.topicHeader, "topicHeader", "The name of the header that holds the topic.").Word().Default(headerTopic),
		config.Bool(&s.format.wrapped, "useFlumeEventFormat", "Write headers and body in Flume's Avro format, and not the body alone.").Default(false),
		config.String(&s.format.timestampHeader, "timestampHeader", "A header with the record's time, in milliseconds.").Word(),
		config.Prefix(&s.headers, "header.", "`header.A = B` copies the event's header A to the Kafka record's header B."),
		config.Unused("serializer.class", "records are always written as bytes"),
		config.Unused("key.serializer.class", "keys are always written as bytes"),
	}, s.producer.keys())
}

func (s *sink) Configure(setup *component.Setup) error {
	if err := s.bootstrap.configure(setup); err != nil {
		return err
	}
	if err := s.producer.configure(setup, s.bootstrap.servers, &s.format); err != nil {
		return err
	}
	s.format.copied, s.format.log = headerPairs(s.headers), setup.Log
	s.topics, s.rollbacks = map[string]*topic{}, setup.Counters.Counter("RollbackCount")
	s.loops = loopGuard{log: setup.Log, clusters: map[*subscription]string{}, loopsByTopic: map[string]bool{}}

	var err error
	if s.template, err = bucketpath.Compile(s.pattern, bucketpath.Options{}); err != nil {
		return &config.ConfigError{Key: keyTopic, Value: s.pattern, Err: err}
	}
	for _, escape := range s.template.UnknownEscapes() {
		setup.Warn(keyTopic, escape+" is not a valid escape, and expands to nothing")
	}
	prefix, whole := s.template.Fixed()
	if whole {
		s.fixed = prefix
	} else {
		prefix += "x"
	}
	if !isLegalTopic(prefix) {
		return illegalTopic(keyTopic, s.pattern)
	}
	return nil
}

func (s *sink) BatchSize() int { return s.batchSize }

func (s *sink) Open(ctx context.Context) error {
	s.topics, s.window = map[string]*topic{}, initialWindow
	return s.producer.connect(ctx)
}

func (s *sink) Close(context.Context) error {
	s.producer.disconnect()
	s.pending, s.pendingBytes = nil, 0
	return nil
}

func (s *sink) Write(ctx context.Context, batch *component.Batch) error {
	events := batch.Events
	for i := range events {
		name := s.headerTopic(&events[i])
		loops, err := s.loops.check(ctx, &s.producer, name)
		if err != nil {
			s.rollbacks.Add(1)
			s.reset()
			return err
		}
		if loops {
			name = ""
		}
		if err := s.add(&events[i], name, batch); err != nil {
			batch.Refuse(component.Refusal{Event: events[i], Err: err})
		}
	}
	if s.pendingBytes >= s.window {
		return s.Sync(ctx)
	}
	return nil
}

// headerTopic returns the topic that e's header names, or "" if overrides are off or that is
// the sink's own topic.
func (s *sink) headerTopic(e *event.Event) string {
	if !s.allowOverride {
		return ""
	}
	if name, _ := e.Headers.Get(s.topicHeader); name != s.fixed {
		return name
	}
	return ""
}

// add buffers e for the topic that topicOf returns.
func (s *sink) add(e *event.Event, name string, batch *component.Batch) error {
	to, err := s.topicOf(e, name)
	if err != nil {
		return err
	}
	record, err := s.producer.newRecord(e, to)
	if err == nil {
		record.batch = batch
		s.pending, s.pendingBytes = append(s.pending, record), s.pendingBytes+record.size
	}
	return err
}

// topicOf returns the named topic, or the sink's own topic for e if name is empty.
func (s *sink) topicOf(e *event.Event, name string) (_ *topic, err error) {
	configured := false
	switch {
	case name != "":
	case s.fixed != "":
		name, configured = s.fixed, true
	default:
		if s.name, err = s.template.Append(s.name[:0], e); err != nil {
			return nil, fmt.Errorf("%s: %w", keyTopic, err)
		}
		if known := s.topics[string(s.name)]; known != nil {
			name = known.name // saves an allocation
		} else {
			name = string(s.name)
		}
		configured = !strings.Contains(s.pattern, "%{")
	}
	t := s.topics[name]
	if t == nil {
		if !isLegalTopic(name) {
			return nil, fmt.Errorf("%.80q is not a valid topic name: use %s", name, legalTopic)
		}
		t = &topic{name: strings.Clone(name)} // so as not to retain the event's buffer
		s.topics[t.name] = t
	}
	t.configured = t.configured || configured
	return t, nil
}

func (s *sink) Sync(ctx context.Context) error {
	if len(s.pending) == 0 {
		return nil
	}
	defer s.reset()
	ctx, cancel := component.Outlive(ctx, 0.8)
	defer cancel()
	began := time.Now()
	err := s.producer.checkTargets(ctx, s.pending)
	if err == nil {
		err = s.producer.deliver(ctx, s.pending)
	}
	if err != nil {
		s.rollbacks.Add(1)
		return err
	}
	s.resizeWindow(began)
	for i := range s.pending {
		if rec := &s.pending[i]; rec.refusal != nil {
			rec.batch.Refuse(component.Refusal{Event: rec.event, Err: rec.refusal, ByDestination: true})
		}
	}
	return nil
}

// resizeWindow adjusts the window after a successful send. Only throttling shrinks it: with
// high latency, a smaller window would slow the sink further.
func (s *sink) resizeWindow(began time.Time) {
	took := time.Since(began)
	switch {
	case took > windowTime && s.producer.client.throttledSince(began):
		s.window = max(minWindow, int(float64(s.pendingBytes)*windowTime.Seconds()/took.Seconds()))
	case s.pendingBytes >= s.window:
		s.window = min(membudget.Share(maxWindow, 16), 2*s.window)
	}
}

// reset drops the pending records.
func (s *sink) reset() {
	clear(s.pending)
	s.pending, s.pendingBytes = s.pending[:0], 0
	if len(s.topics) > maxTopics {
		clear(s.topics)
		s.producer.disconnect() // to clear the client's topic cache too
	}
}
