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
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

// A channel writes through one producer and reads as one member of its group,
// however many sources and sinks it has.
type channel struct {
	bootstrap    bootstrap
	settings     producerSettings
	subscription subscription
	format       format
	topic        string
	smallest     string

	health     *component.Health
	goroutines *component.Goroutines
	producer   *producer
	reader     *reader
	rollbacks  *atomic.Int64

	mu   sync.Mutex
	open *opening // nil while closed
}

// An opening is the time from a channel's Open to its Close.
type opening struct {
	ctx   context.Context
	close context.CancelFunc
	// leaving lasts until Close has no more time for the last commit.
	leaving context.Context
	giveUp  context.CancelFunc
	workers sync.WaitGroup
	writer  *writer
	reading sync.Mutex // held while reading, so that the reader leaves before it joins again

	// These are under the channel's mu.
	consumers   int
	stopReading context.CancelFunc
}

func (c *channel) Keys() []config.Key {
	return slices.Concat(c.bootstrap.keys(), []config.Key{
		config.String(&c.topic, keyTopic, "The topic that holds the events.").Word().Default("flume-channel").Alias("topic"),
		config.Bool(&c.format.wrapped, "parseAsFlumeEvent", "Records hold headers and body in Flume's Avro format, and not the body alone.").Default(true),
		config.Enum(&c.smallest, "readSmallestOffset", "The old way to choose `"+keyReset+"`: true is earliest.", config.Choice("true"), config.Choice("false")),
		config.Unused("kafka.pollTimeout", "sinks are woken by records, and never poll", "pollTimeout"),
		config.Unused("capacity", "the topic's retention is the only limit", "transactionCapacity"),
	}, c.settings.keys(), c.subscription.keys())
}

func (c *channel) Configure(setup *component.Setup) error {
	if err := c.bootstrap.configure(setup); err != nil {
		return err
	}
	if !isLegalTopic(c.topic) {
		return illegalTopic(keyTopic, c.topic)
	}
	reset := earliest
	if c.smallest != "" {
		setup.Warn("readSmallestOffset", "old spelling of "+keyReset+", which wins if both are set")
	}
	if c.smallest == "false" {
		reset = latest
	}
	c.subscription.topics, c.subscription.reset = []string{c.topic}, cmp.Or(c.subscription.reset, reset)
	servers := c.bootstrap.servers
	if err := errors.Join(c.settings.configure(setup, servers), c.subscription.configure(setup, servers)); err != nil {
		return err
	}
	c.health, c.goroutines, c.rollbacks = setup.Health, setup.Goroutines, setup.Counters.Counter("RollbackCount")
	c.producer = newProducer(&c.settings, &c.format, setup.Counters)
	c.reader = newReader(&c.subscription, &c.format, setup)
	return nil
}

// Open contacts no broker, so that one that is down holds up nothing else.
func (c *channel) Open(ctx context.Context) error {
	o := &opening{writer: newWriter(c.producer, c.topic)}
	o.ctx, o.close = context.WithCancel(context.WithoutCancel(ctx))
	o.leaving, o.giveUp = context.WithCancel(context.WithoutCancel(ctx))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = o
	c.goroutines.Go(&o.workers, func() {
		o.writer.run(o.ctx, func(err error) { c.report(conditionWrite, err) }, func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return o.consumers > 0
		})
	})
	return nil
}

func (c *channel) Close(ctx context.Context) error {
	c.mu.Lock()
	o := c.open
	c.open = nil
	c.mu.Unlock()
	if o == nil {
		return nil
	}
	ctx, cancel := beforeDeadline(ctx)
	defer cancel()
	context.AfterFunc(ctx, o.giveUp)
	o.close()
	o.workers.Wait()
	return nil
}

// Flush has nothing to do, since Put stores.
func (*channel) Flush() {}

// Fill gives no events, since they stay in Kafka whatever becomes of this agent.
func (c *channel) Fill() component.Fill {
	return component.Fill{Durable: true}
}

// report raises the condition of that kind, or clears it if err is nil.
func (c *channel) report(kind string, err error) {
	if err == nil {
		c.health.Clear(kind)
		return
	}
	c.health.Raise(component.Condition{Kind: kind, Severity: component.Failing, Err: err})
}

// Put may leave some of the events in Kafka when it fails, as Flume's does.
func (c *channel) Put(ctx context.Context, events []event.Event, _ component.Size, _ *component.Receipt) error {
	c.mu.Lock()
	o := c.open
	c.mu.Unlock()
	if o == nil {
		return component.ErrClosed
	}
	return o.writer.put(ctx, events)
}

// NewConsumer makes the channel a member of its group. A channel with no sink must
// not be one, or its partitions would never be read.
func (c *channel) NewConsumer(wake chan<- struct{}) (component.Consumer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.open
	if o == nil {
		return nil, component.ErrClosed
	}
	o.consumers++
	if o.consumers == 1 {
		ctx, stop := context.WithCancel(o.ctx)
		o.stopReading = stop
		c.goroutines.Go(&o.workers, func() {
			o.reading.Lock()
			defer o.reading.Unlock()
			c.read(ctx, o.leaving)
		})
	}
	release := sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		o.consumers--
		if o.consumers == 0 {
			o.stopReading()
		}
	})
	return &channelConsumer{c.reader.queue.newConsumer(wake, c.rollbacks), o, release}, nil
}

// read keeps the reader going until ctx ends.
func (c *channel) read(ctx, leaving context.Context) {
	const longestPause = 5 * time.Second
	defer c.health.Clear(conditionRead)
	pauses := pace.Jittered(100*time.Millisecond, longestPause)
	for ctx.Err() == nil {
		err := c.reader.join(ctx)
		if err == nil {
			began := time.Now()
			c.readAsMember(ctx, leaving)
			if time.Since(began) > longestPause {
				pauses.Reset()
			}
		} else if ctx.Err() == nil {
			c.report(conditionRead, err)
		}
		pace.Sleep(ctx, pauses.NextBackOff())
	}
}

func (c *channel) readAsMember(ctx, leaving context.Context) {
	defer c.reader.leave(leaving)
	c.health.Clear(conditionRead)
	c.report(conditionRead, c.reader.run(ctx))
}

// A channelConsumer keeps the channel in its consumer group until it is closed.
type channelConsumer struct {
	*consumer
	session *opening
	release func()
}

func (c *channelConsumer) Take(maxEvents, maxBytes int) ([]event.Event, error) {
	if c.session.ctx.Err() != nil {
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
