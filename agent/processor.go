package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

const (
	// waitPatience is the least that PutWait waits for room in one try, so that a
	// keep-alive of zero does not make it poll.
	waitPatience = time.Second
	// fullPause follows such a try, for a channel that does not wait at all.
	fullPause = 10 * time.Millisecond
	// usualShares is how many shares of a batch fit on the stack.
	usualShares = 4
)

// A processor is Flume's channel processor: it takes a source's events through
// its interceptors and its selector into its channels.
type processor struct {
	source       *unit
	interceptors []loader.Node[component.Interceptor]
	selector     component.ChannelSelector
	channels     []*channel // by the selector's positions
	// byName has those positions in the order of the channels' names. Sources all
	// reserve in that order, so none holds room that another waits for in turn.
	byName []int

	headerRoom atomic.Int64             // the most headers that interceptors added to an event of the last batch
	refusing   atomic.Bool              // a refusal has been logged, and no put has succeeded since
	lastCall   atomic.Pointer[lastCall] // of the source's current start
	blocked    atomic.Pointer[blockage]

	received, accepted, writeFailures, unrouted, optionalMisses *atomic.Int64
}

func newProcessor(source *unit, node *loader.Source, channels []*channel) *processor {
	p := &processor{
		source: source, interceptors: node.Interceptors, selector: node.Selector.Component,
		received:       node.Counters.Counter("EventReceivedCount"),
		accepted:       node.Counters.Counter("EventAcceptedCount"),
		writeFailures:  node.Counters.Counter("ChannelWriteFail"),
		unrouted:       node.Counters.Counter("EventUnroutedCount"),
		optionalMisses: node.Counters.Counter("OptionalMissCount"),
	}
	for position, name := range node.Channels {
		p.channels, p.byName = append(p.channels, named(channels, name)), append(p.byName, position)
	}
	slices.SortFunc(p.byName, func(a, b int) int { return cmp.Compare(node.Channels[a], node.Channels[b]) })
	return p
}

// A delivery is what remains to be done with one batch.
type delivery struct {
	shares   []share // in the order of their channels' names
	aside    []deadletter.Letter
	unrouted int
	lastCall *lastCall // set if the source cannot refuse its senders
}

// A share is the part of a batch that goes to one channel.
type share struct {
	channel  *channel
	events   []event.Event
	size     component.Size
	optional bool
	reserved bool
	stored   bool
}

func (s *share) due() bool { return !s.optional && !s.stored }

func (p *processor) Put(ctx context.Context, events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	var room [usualShares]share
	d := p.prepare(events, room[:0])
	if at, err := p.store(ctx, &d, 0); err != nil {
		return p.refuse(ctx, &d, at, err)
	}
	p.accept(ctx, &d, len(events))
	return nil
}

func (p *processor) PutWait(ctx context.Context, events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	var room [usualShares]share
	d := p.prepare(events, room[:0])
	if err := p.insist(ctx, &d); err != nil {
		return err
	}
	p.accept(ctx, &d, len(events))
	return nil
}

// prepare decides where each of events goes. It appends the shares to room.
func (p *processor) prepare(events []event.Event, room []share) delivery {
	p.received.Add(int64(len(events)))
	arrived := component.SizeOf(events)
	size := arrived
	var aside []deadletter.Letter
	if len(p.interceptors) > 0 {
		events, aside = p.intercept(events, arrived)
		size = component.SizeOf(events)
	}
	d := p.route(events, size, arrived.Bytes, room)
	d.aside = append(aside, d.aside...)
	return d
}

// insist stores d, trying until ctx ends.
func (p *processor) insist(ctx context.Context, d *delivery) error {
	d.lastCall = p.lastCall.Load()
	at, err := p.store(ctx, d, waitPatience)
	if err == nil {
		return nil
	}
	for pauses := newPauses(); err != nil; at, err = p.store(ctx, d, waitPatience) {
		if at >= 0 && errors.Is(err, component.ErrNeverFits) {
			if err := p.insistInHalves(ctx, d.shares[at].channel, d.shares[at].events, err); err != nil {
				return err
			}
			d.shares[at].stored = true
			continue
		}
		var pause time.Duration
		switch {
		case errors.Is(err, component.ErrFull):
			pause = fullPause
		case errors.Is(err, deadletter.ErrFull):
			pause = roomCheckInterval
		default:
			pause = pauses.NextBackOff()
		}
		if refusal := p.refuse(ctx, d, at, err); !pace.Sleep(ctx, pause) {
			return errors.Join(ctx.Err(), refusal)
		}
	}
	return nil
}

// insistInHalves stores events that c has refused, with cause, as too large.
func (p *processor) insistInHalves(ctx context.Context, c *channel, events []event.Event, cause error) error {
	if len(events) == 1 {
		return p.insist(ctx, &delivery{aside: []deadletter.Letter{{Event: events[0], Reason: c.String() + ": " + cause.Error()}}})
	}
	for half := range slices.Chunk(events, (len(events)+1)/2) {
		if err := p.insist(ctx, &delivery{shares: []share{{channel: c, events: half, size: component.SizeOf(half)}}}); err != nil {
			return err
		}
	}
	return nil
}
