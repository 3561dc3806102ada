package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const (
	keyTopic     = "kafka.topic"
	defaultTopic = "default-flume-topic"
	// maxTopics bounds what a sink remembers of the topics that headers name.
	maxTopics = 10_000
)

// A sink addresses events as they are written, and sends them when it is synced.
type sink struct {
	bootstrap     bootstrap
	settings      producerSettings
	format        format
	batchSize     int
	pattern       string
	allowOverride bool
	topicHeader   string
	headers       config.Properties

	template  *bucketpath.Template
	fixed     string // the template's only result, if it has no escapes
	producer  *producer
	loops     loopGuard
	rollbacks *atomic.Int64

	topics  map[string]*topic
	latest  *topic
	name    []byte
	pending []parcel
	batch   *component.Batch // the latest, which commits with all the others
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
		config.Bool(&s.allowOverride, "allowTopicOverride", "Let an event's `topicHeader` choose the topic.").Default(true),
		config.String(&s.topicHeader, "topicHeader", "That header's name.").Word().Default(headerTopic),
		config.Bool(&s.format.wrapped, "useFlumeEventFormat", "Write headers and body in Flume's Avro format, and not the body alone.").Default(false),
		config.String(&s.format.timestampHeader, "timestampHeader", "A header with the record's time, in milliseconds.").Word(),
		config.Prefix(&s.headers, "header.", "Copies the event's header of this name to the record header that the value names."),
		config.Unused("serializer.class", "records are always written as bytes", "key.serializer.class"),
	}, s.settings.keys())
}

func (s *sink) Configure(setup *component.Setup) error {
	if err := s.bootstrap.configure(setup); err != nil {
		return err
	}
	if err := s.settings.configure(setup, s.bootstrap.servers); err != nil {
		return err
	}
	s.format.copied, s.format.log = headerPairs(s.headers), setup.Log
	s.producer = newProducer(&s.settings, &s.format, setup.Counters)
	s.rollbacks = setup.Counters.Counter("RollbackCount")
	s.loops.log = setup.Log

	var err error
	if s.template, err = bucketpath.Compile(s.pattern, bucketpath.Options{}); err != nil {
		return &config.ConfigError{Key: keyTopic, Value: s.pattern, Err: err}
	}
	for _, escape := range s.template.Blanks() {
		setup.Warn(keyTopic, escape+" is no escape, and gives no text")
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
	s.topics, s.latest = map[string]*topic{}, nil
	return s.producer.connect(ctx)
}

func (s *sink) Close(context.Context) error {
	s.producer.disconnect()
	s.pending = nil
	return nil
}

func (s *sink) Write(ctx context.Context, batch *component.Batch) error {
	events := batch.Events
	s.batch = batch
	for i := range events {
		name, err := s.override(ctx, &events[i])
		if err != nil {
			s.rollbacks.Add(1)
			s.forget()
			return err
		}
		if err := s.add(&events[i], name); err != nil {
			batch.Refuse(component.Refusal{Event: events[i], Err: err})
		}
	}
	return nil
}

// override returns the topic that e's header chooses, if any.
func (s *sink) override(ctx context.Context, e *event.Event) (string, error) {
	if !s.allowOverride {
		return "", nil
	}
	name, _ := e.Headers.Get(s.topicHeader)
	if name == "" || name == s.fixed {
		return "", nil
	}
	if loops, err := s.loops.check(ctx, s.producer, name); loops || err != nil {
		return "", err
	}
	return name, nil
}

// add addresses e to the topic called name or, if that is empty, to the sink's.
func (s *sink) add(e *event.Event, name string) (err error) {
	own := false
	switch {
	case name != "":
	case s.fixed != "":
		name, own = s.fixed, true
	default:
		if s.name, err = s.template.Append(s.name[:0], e); err != nil {
			return fmt.Errorf("%s: %w", keyTopic, err)
		}
		if s.latest != nil && s.latest.name == string(s.name) {
			name = s.latest.name
		} else {
			name = string(s.name)
		}
		own = !strings.Contains(s.pattern, "%{")
	}
	to, err := s.topic(name)
	if err != nil {
		return err
	}
	to.own = to.own || own
	packed, err := s.producer.pack(e, to)
	if err == nil {
		s.pending = append(s.pending, packed)
	}
	return err
}

func (s *sink) topic(name string) (*topic, error) {
	if s.latest != nil && s.latest.name == name {
		return s.latest, nil
	}
	t := s.topics[name]
	if t == nil {
		if !isLegalTopic(name) {
			return nil, fmt.Errorf("%.80q is not a topic's name: %s", name, legalTopic)
		}
		t = &topic{name: strings.Clone(name)} // not part of an event's buffer
		s.topics[t.name] = t
	}
	s.latest = t
	return t, nil
}

func (s *sink) Sync(ctx context.Context) error {
	defer s.forget()
	err := s.producer.vet(ctx, s.pending)
	if err == nil {
		err = s.producer.deliver(ctx, s.pending)
	}
	if err != nil {
		s.rollbacks.Add(1)
		return err
	}
	for i := range s.pending {
		if c := &s.pending[i]; c.refusal != nil {
			s.batch.Refuse(component.Refusal{Event: c.event, Err: c.refusal})
		}
	}
	return nil
}

// forget ends a transaction.
func (s *sink) forget() {
	clear(s.pending)
	s.pending = s.pending[:0]
	if len(s.topics) > maxTopics {
		s.topics, s.latest = map[string]*topic{}, nil
		s.producer.disconnect() // the client remembers them too
	}
}
