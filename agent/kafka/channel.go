package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// A channel writes through one producer and reads as one member of its group,
// however many sources and sinks it has.
type channel struct {
	bootstrap    bootstrap
	producer     producer
	reader       reader
	format       format
	topic        string
	readSmallest string

	health     *component.Health
	goroutines *component.Goroutines
	rollbacks  *atomic.Int64

	open atomic.Pointer[openState] // nil while closed
}

// An openState holds what exists only between Open and Close.
type openState struct {
	ctx    context.Context
	cancel context.CancelFunc
	// leaveCtx bounds the final offset commit. It ends shortly before the deadline of Close.
	leaveCtx    context.Context
	cancelLeave context.CancelFunc
	workers     sync.WaitGroup
	writer      *writer

	consumers        atomic.Int64
	consumersChanged pace.Signal
}

func (o *openState) hasConsumers() bool { return o.consumers.Load() > 0 }

func (o *openState) addConsumers(n int64) {
	o.consumers.Add(n)
	o.consumersChanged.Send()
}

func (c *channel) Keys() []config.Key {
	return slices.Concat(c.bootstrap.keys(), []config.Key{
		config.String(&c.topic, keyTopic, "The topic that holds the events.").Word().Default("flume-channel").Alias("topic"),
		config.Bool(&c.format.wrapped, "parseAsFlumeEvent", "Records hold headers and body in Flume's Avro format, and not the body alone.").Default(true),
		config.Enum(&c.readSmallest, "readSmallestOffset", "Deprecated form of `"+keyReset+"`: true means earliest.", config.Choice("true"), config.Choice("false")),
		config.Unused("kafka.pollTimeout", "sinks are notified of new records and do not poll", "pollTimeout"),
		config.Unused("capacity", "the topic's retention is the only limit"),
		config.Unused("transactionCapacity", "the topic's retention is the only limit"),
	}, c.producer.keys(), c.reader.keys())
}

func (c *channel) Configure(setup *component.Setup) error {
	if err := c.bootstrap.configure(setup); err != nil {
		return err
	}
	if !isLegalTopic(c.topic) {
		return illegalTopic(keyTopic, c.topic)
	}
	if c.readSmallest != "" {
		setup.Warn("readSmallestOffset", "deprecated form of "+keyReset+", which takes precedence if both are set")
		reset := latest
		if c.readSmallest == "true" {
			reset = earliest
		}
		c.reader.reset = cmp.Or(c.reader.reset, reset)
	}
	c.reader.topics = []string{c.topic}
	servers := c.bootstrap.servers
	if err := errors.Join(c.producer.configure(setup, servers, &c.format), c.reader.configure(setup, servers, earliest, &c.format)); err != nil {
		return err
	}
	c.health, c.goroutines, c.rollbacks = setup.Health, setup.Goroutines, setup.Counters.Counter("RollbackCount")
	return nil
}

// Open does not contact the brokers, so an outage does not delay the start of the agent.
func (c *channel) Open(ctx context.Context) error {
	o := &openState{writer: newWriter(&c.producer, c.topic), consumersChanged: pace.NewSignal()}
	o.ctx, o.cancel = context.WithCancel(context.WithoutCancel(ctx))
	o.leaveCtx, o.cancelLeave = context.WithCancel(context.WithoutCancel(ctx))
	c.goroutines.Go(&o.workers, func() { o.writer.run(o.ctx, func(err error) { c.report(conditionWrite, err) }, o.hasConsumers) })
	c.goroutines.Go(&o.workers, func() { c.readWhileConsumed(o) })
	c.open.Store(o)
	return nil
}

func (c *channel) Close(ctx context.Context) error {
	o := c.open.Swap(nil)
	if o == nil {
		return nil
	}
	ctx, cancel := beforeDeadline(ctx)
	defer cancel()
	context.AfterFunc(ctx, o.cancelLeave)
	o.cancel()
	o.workers.Wait()
	return nil
}

// Flush does nothing, because Put returns only once Kafka has the events.
func (*channel) Flush() {}

// Fill always reports zero events, because they are stored in Kafka and not in this agent.
func (c *channel) Fill() component.Fill {
	return component.Fill{Durable: true}
}

// report raises the condition of that kind, or clears it if err is nil.
func (c *channel) report(kind string, err error) {
	c.health.Update(component.Condition{Kind: kind, Severity: component.Failing}, err)
}

// Put may leave some of the events in Kafka when it fails, as Flume's does.
func (c *channel) Put(ctx context.Context, events []event.Event, _ component.Size, _ *component.Receipt) error {
	o := c.open.Load()
	if o == nil {
		return component.ErrClosed
	}
	return o.writer.put(ctx, events)
}

func (c *channel) NewConsumer(wake chan<- struct{}) (component.Consumer, error) {
	o := c.open.Load()
	if o == nil {
		return nil, component.ErrClosed
	}
	o.addConsumers(1)
	release := sync.OnceFunc(func() { o.addConsumers(-1) })
	return &channelConsumer{c.reader.queue.newConsumer(wake, c.rollbacks), o, release}, nil
}

// readWhileConsumed makes the channel a member of its group whenever it has a consumer. A
// channel with no sink must not be one, or its partitions would never be read.
func (c *channel) readWhileConsumed(o *openState) {
	for background.Wait(o.ctx, o.consumersChanged) {
		if !o.hasConsumers() {
			continue
		}
		stop := c.goroutines.Start(o.ctx, func(ctx context.Context) { c.read(ctx, o.leaveCtx) })
		for o.hasConsumers() && o.ctx.Err() == nil {
			background.Wait(o.ctx, o.consumersChanged)
		}
		stop()
	}
}

// read runs the reader until ctx ends, and rejoins the group after a failure.
func (c *channel) read(ctx, leaveCtx context.Context) {
	const maxBackoff = 5 * time.Second
	defer c.health.Clear(conditionRead)
	backoff := pace.Jittered(100*time.Millisecond, maxBackoff)
	for ctx.Err() == nil {
		err := c.reader.join(ctx)
		if err == nil {
			began := time.Now()
			c.readUntilLeaving(ctx, leaveCtx)
			if time.Since(began) > maxBackoff {
				backoff.Reset()
			}
		} else if ctx.Err() == nil {
			c.report(conditionRead, err)
		}
		pace.Sleep(ctx, backoff.NextBackOff())
	}
}

func (c *channel) readUntilLeaving(ctx, leaveCtx context.Context) {
	defer c.reader.leave(leaveCtx)
	c.health.Clear(conditionRead)
	c.report(conditionRead, c.reader.run(ctx))
}

// A channelConsumer keeps the channel in its consumer group until it is closed.
type channelConsumer struct {
	*consumer
	open    *openState
	release func()
}

func (c *channelConsumer) Take(maxEvents, maxBytes int) ([]event.Event, error) {
	if c.open.ctx.Err() != nil {
		return nil, component.ErrClosed
	}
	return c.take(maxEvents, maxBytes), nil
}

func (c *channelConsumer) Close() {
	c.Rollback()
	for _, t := range c.stopTaking() {
		t.Rollback()
	}
	c.release()
}
