// Package processor is Flume's channel processor: it takes a source's events through
// its interceptors and its selector into its channels.
package processor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

const (
	// minWait is the least that PutWait waits for capacity in one attempt, so that a
	// keep-alive of zero does not make it poll.
	minWait = time.Second
	// fullPause is the delay between such attempts, for a channel that does not wait
	// itself.
	fullPause = 10 * time.Millisecond
	// stackSubBatches is how many sub-batches fit on the stack.
	stackSubBatches = 4
)

// A Processor serves one source. It is safe for concurrent use.
type Processor struct {
	source         *lifecycle.Unit
	deadLetterFile *deadletter.Writer
	interceptors   []loader.Node[component.Interceptor]
	selector       component.ChannelSelector
	channels       []*channelrunner.Channel // by the selector's positions
	// byName has those positions in the order of the channels' names. Sources all reserve
	// in that order, so that two sources cannot deadlock on each other's reservations.
	byName []int

	spareHeaders atomic.Int64                           // the most headers that interceptors added to an event of the last batch
	failedInARow atomic.Int64                           // events since the last batch that was not all dead-lettered
	refusing     atomic.Bool                            // a refusal has been logged, and no put has succeeded since
	overflow     atomic.Pointer[channelrunner.Overflow] // of the source's current start

	received, accepted, writeFailures, unrouted, optionalMisses *atomic.Int64

	dropped []atomic.Int64 // by interceptor
}

// New returns the processor of a source. channels includes those that it feeds.
func New(source *lifecycle.Unit, node *loader.Source, channels []*channelrunner.Channel, deadLetterFile *deadletter.File) *Processor {
	p := &Processor{
		deadLetterFile: deadLetterFile.Writer(source.String(), source.Log, source.Counters),
		source:         source, interceptors: node.Interceptors, selector: node.Selector.Component,
		received:       node.Counters.Counter("EventReceivedCount"),
		accepted:       node.Counters.Counter("EventAcceptedCount"),
		writeFailures:  node.Counters.Counter("ChannelWriteFail"),
		unrouted:       node.Counters.Counter("EventUnroutedCount"),
		optionalMisses: node.Counters.Counter("OptionalMissCount"),
		dropped:        make([]atomic.Int64, len(node.Interceptors)),
	}
	for position, name := range node.Channels {
		p.channels, p.byName = append(p.channels, lifecycle.Named(channels, name)), append(p.byName, position)
	}
	slices.SortFunc(p.byName, func(a, b int) int { return cmp.Compare(node.Channels[a], node.Channels[b]) })
	return p
}

// Channels returns the source's channels.
func (p *Processor) Channels() []*channelrunner.Channel { return p.channels }

// Requires reports whether c being full can hold back the source's senders.
func (p *Processor) Requires(c *channelrunner.Channel) bool {
	position := slices.Index(p.channels, c)
	required := position >= 0
	if selector, ok := p.selector.(component.Requirer); ok && required {
		_ = lifecycle.Guard(func() error { required = selector.Requires(position); return nil }) // a snapshot must not panic
	}
	return required
}

// SetOverflow is called at each start of the source.
func (p *Processor) SetOverflow(overflow *channelrunner.Overflow) { p.overflow.Store(overflow) }

// Flush tells the channels to write to disk what they hold only in memory.
func (p *Processor) Flush() {
	for _, c := range p.channels {
		c.Flush()
	}
}

// A pendingPut is what remains to be done with one batch.
type pendingPut struct {
	subBatches  []subBatch // in the order of their channels' names
	deadLetters []deadletter.Letter
	unrouted    int
}

// putOptions say how a batch is stored. They are separate from pendingPut so that
// pendingPut does not escape to the heap.
type putOptions struct {
	wait     channelrunner.Wait
	receipt  *component.Receipt   // set if the source wants an acknowledgement
	replayed *[]deadletter.Letter // set in a replay, for the dead letters that fail again
}

// A subBatch is the part of a batch that goes to one channel.
type subBatch struct {
	channel  *channelrunner.Channel
	events   []event.Event
	size     component.Size
	optional bool
	reserved bool
	stored   bool
}

func (s *subBatch) isPending() bool { return !s.optional && !s.stored }

// Put implements [component.Output].
func (p *Processor) Put(ctx context.Context, events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	var buffer [stackSubBatches]subBatch
	put := p.prepare(events, buffer[:0])
	p.watchFailures(put.deadLetters, len(events))
	if at, err := p.store(ctx, &put, putOptions{}); err != nil {
		return p.refuse(ctx, &put, at, err)
	}
	p.accept(ctx, &put, len(events))
	return nil
}

// PutCopies is like Put, but leaves events to the caller.
func (p *Processor) PutCopies(ctx context.Context, events []event.Event) error {
	copies := slices.Clone(events)
	cloneInPlace(copies, component.SizeOf(copies))
	return p.Put(ctx, copies)
}

// PutWait implements [component.Output].
func (p *Processor) PutWait(ctx context.Context, events []event.Event) error {
	return p.putWait(ctx, events, nil)
}

// PutAcked implements [component.Output].
func (p *Processor) PutAcked(ctx context.Context, events []event.Event, ack component.Ack) error {
	return p.putWait(ctx, events, component.NewReceipt(ack))
}

func (p *Processor) putWait(ctx context.Context, events []event.Event, receipt *component.Receipt) error {
	var buffer [stackSubBatches]subBatch
	put := p.prepare(events, buffer[:0])
	p.watchFailures(put.deadLetters, len(events))
	return p.storeAndAck(ctx, &put, len(events), putOptions{receipt: receipt})
}

// storeAndAck stores put, which was made from n events, and retries until ctx ends.
// After a failure it keeps its hold on the receipt, so that the batch is never
// acknowledged.
func (p *Processor) storeAndAck(ctx context.Context, put *pendingPut, n int, opts putOptions) error {
	opts.wait = channelrunner.Wait{AtLeast: minWait, Overflow: p.overflow.Load()}
	if err := p.storeUntilDone(ctx, put, opts); err != nil {
		return err
	}
	p.accept(ctx, put, n)
	if opts.receipt != nil {
		opts.receipt.Release()
	}
	return nil
}

// prepare decides where each of events goes. It appends the sub-batches to buffer.
func (p *Processor) prepare(events []event.Event, buffer []subBatch) pendingPut {
	p.received.Add(int64(len(events)))
	arrived := component.SizeOf(events)
	size := arrived
	var deadLetters []deadletter.Letter
	if len(p.interceptors) > 0 {
		events, deadLetters = p.intercept(events, arrived)
		size = component.SizeOf(events)
	}
	p.source.Tap.Offer(events)
	put := p.route(events, size, arrived.Bytes, buffer)
	put.deadLetters = append(deadLetters, put.deadLetters...)
	return put
}

// storeUntilDone stores put, and retries until ctx ends.
func (p *Processor) storeUntilDone(ctx context.Context, put *pendingPut, opts putOptions) error {
	at, err := p.store(ctx, put, opts)
	if err == nil {
		return nil
	}
	for backoff := lifecycle.NewBackoff(); err != nil; at, err = p.store(ctx, put, opts) {
		if at >= 0 && errors.Is(err, component.ErrNeverFits) {
			if err := p.storeInHalves(ctx, put.subBatches[at].channel, put.subBatches[at].events, err, opts); err != nil {
				return err
			}
			put.subBatches[at].stored = true
			continue
		}
		// The batch's own reservations may be what fills a budget that its channels share.
		if at > 0 && errors.Is(err, component.ErrFull) && put.subBatches[at].channel.Fill().Events == 0 {
			if err := p.storeUntilDone(ctx, &pendingPut{subBatches: []subBatch{put.subBatches[at]}}, opts); err != nil {
				return err
			}
			put.subBatches[at].stored = true
			continue
		}
		var pause time.Duration
		switch {
		case errors.Is(err, component.ErrFull):
			pause = fullPause
		case errors.Is(err, deadletter.ErrFull):
			pause = deadletter.RetryInterval
		default:
			pause = backoff.NextBackOff()
		}
		refusal := p.refuse(ctx, put, at, err)
		if !pace.Sleep(ctx, pause) {
			return errors.Join(ctx.Err(), refusal)
		}
	}
	return nil
}

// storeInHalves stores events that c has refused, with cause, as too large.
func (p *Processor) storeInHalves(ctx context.Context, c *channelrunner.Channel, events []event.Event, cause error, opts putOptions) error {
	var part pendingPut
	if len(events) == 1 {
		part.deadLetters = []deadletter.Letter{{Event: events[0], Reason: c.String() + ": " + cause.Error(), Stage: deadletter.ChannelStage(c.Name)}}
		return p.storeUntilDone(ctx, &part, opts)
	}
	for half := range slices.Chunk(events, (len(events)+1)/2) {
		part.subBatches = []subBatch{{channel: c, events: half, size: component.SizeOf(half)}}
		if err := p.storeUntilDone(ctx, &part, opts); err != nil {
			return err
		}
	}
	return nil
}
