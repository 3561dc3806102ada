package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/connections"
	"example.com/millrace/agent/internal/eventset"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcclient"
)

func avroType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "avro",
		Aliases: []string{"org.apache.flume.sink.AvroSink"},
		Help: "Sends events to the Avro source at `hostname` and `port`, or to several through `hosts` and `client.type`. It accepts " +
			"IPv6 addresses, and every key of the SDK's RPC client. A rejected event is retried until it is stored, and the stored part of a batch is " +
			"not sent again. An event that a Millrace agent says can never fit is dead-lettered, once that agent has accepted some other event. " +
			"Unless `batch-size` is set, batches grow with a backlog, up to the limit that a Millrace agent states. On Linux, `request-timeout` counts from when the next agent last accepted data, so a slow link does not " +
			"time out.\n\n" +
			"As in Flume, a `batch-size` below 1, or a timeout below 1000 with no unit, means the default. Millrace logs a warning. Write " +
			"`500ms` for a short timeout.",
		InFlume: rpcInFlume,
		New:     func() component.Sink { return &rpc{} },
	}
}

func thriftType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "thrift",
		Aliases: []string{"org.apache.flume.sink.ThriftSink"},
		Help:    "Like the `avro` sink, for a Thrift source. It can authenticate with [Kerberos](../kerberos.md).",
		InFlume: rpcInFlume,
		New:     func() component.Sink { return newThrift() },
	}
}

func newThrift() *rpc { return &rpc{settings: rpcSettings{thrift: true}} }

const conditionEventRejected = "event_rejected"

// storedLifetime is longer than the backoff before a failed batch is retried.
const storedLifetime = time.Minute

// An rpc sink is a client of the next agent.
type rpc struct {
	settings   rpcSettings
	options    []rpcclient.Option
	log        *slog.Logger
	health     *component.Health
	goroutines *component.Goroutines

	maxEventSize int
	limit        *batchsize.Limit
	client       rpcclient.RpcClient
	stored       eventset.Set // the events of a failed batch that the next agent did store
}

func (s *rpc) Keys() []config.Key { return s.settings.keys() }

// Configure makes a client only to check the settings. That does no network I/O.
func (s *rpc) Configure(setup *component.Setup) error {
	s.log, s.health, s.goroutines = setup.Log, setup.Health, setup.Goroutines
	s.stored.Lifetime = storedLifetime
	s.options = append(s.options, rpcclient.WithDialer(connections.NewCounts(setup.Counters).Dial))
	ownErr := s.settings.resolve(setup)
	if err := s.configureKerberos(setup); err != nil {
		return errors.Join(ownErr, err)
	}
	client, err := s.newClient(func(key, message string) { setup.Warn(s.settings.spelling(key), message) })
	if err == nil {
		s.limit, s.maxEventSize = batchsize.New(client.BatchSize()), rpcclient.MaxEventSize(client)
		err = client.Close()
	}
	return errors.Join(ownErr, s.settings.explain(err))
}

// newClient passes the client's warnings about its settings to warn. Its later log
// lines go to the sink's log.
func (s *rpc) newClient(warn func(key, message string), more ...rpcclient.Option) (rpcclient.RpcClient, error) {
	log, configured := tlskeys.CaptureWarnings(s.log, warn)
	defer configured()
	return rpcclient.New(s.settings.values, append(slices.Concat(s.options, more), rpcclient.WithLogger(log))...)
}

func (s *rpc) Open(context.Context) error {
	hosts := &hostWatcher{health: s.health, down: map[hostselector.HostInfo]error{}}
	hooks := rpcclient.Hooks{OnAttempt: hosts.onAttempt, OnPanic: s.goroutines.Panicked}
	client, err := s.newClient(func(string, string) {}, rpcclient.WithHooks(hooks)) // Configure has reported the warnings
	if err != nil {
		return err
	}
	s.client, hosts.client = client, client.(rpcclient.StatsReporter)
	s.health.Clear(conditionHostsDown) // left by the previous client
	return nil
}

func (s *rpc) Close(context.Context) error { return s.client.Close() }

func (s *rpc) BatchSize() int {
	if s.client == nil { // it has not been opened
		return s.limit.Size()
	}
	return s.limit.SizeUpTo(rpcclient.NextBatchSize(s.client))
}

func (s *rpc) Write(ctx context.Context, batch *component.Batch) error {
	ctx, cancel := component.Outlive(ctx, inFlightGrace)
	defer cancel()
	skipped, events := s.stored.Take(batch.Events)
	var stored []event.Event
	window := 0 // the stored events are a prefix, unless they are routed by key
	for len(events) > 0 {
		err := s.client.AppendBatch(ctx, events)
		if err == nil {
			s.stored.Delivered(len(batch.Events))
			s.limit.Stored()
			break
		}
		if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
			stored, events = moveStored(stored, events, failure)
			if failure.Outcomes != nil {
				window = len(batch.Events)
			}
		}
		fitting := s.refuseOversized(batch, events, err)
		if len(fitting) == len(events) {
			s.stored.Add(stored, window)
			s.stored.PutBack(skipped)
			return s.failed(events, err)
		}
		events = fitting
	}
	s.health.Clear(conditionEventRejected)
	return nil
}

// moveStored appends to stored the events that a failed call did store, and returns the rest.
func moveStored(stored, events []event.Event, failure *rpcclient.DeliveryError) (all, rest []event.Event) {
	for i, e := range events {
		if failure.Outcome(i) == rpcclient.Stored {
			stored = append(stored, e)
		} else {
			rest = append(rest, e)
		}
	}
	return stored, rest
}

// refuseOversized refuses the events that err shows can never be stored, and returns the
// others.
func (s *rpc) refuseOversized(batch *component.Batch, events []event.Event, err error) (fitting []event.Event) {
	maxHeaders, headersLimited := wire.HeaderLimitIn(err)
	switch {
	case headersLimited, errors.Is(err, rpcclient.ErrTooLarge):
	case rpcclient.NeverFits(err):
		failure, _ := errors.AsType[*rpcclient.DeliveryError](err)
		batch.Refuse(component.Refusal{
			Event: events[0], ByDestination: true, Err: fmt.Errorf("an event of %d bytes: %w", events[0].Size(), failure.Hosts[0]),
		})
		return events[1:]
	default:
		return events
	}
	for _, e := range events {
		switch {
		case e.Size() > s.maxEventSize:
			batch.Refuse(component.Refusal{
				Event: e,
				Err:   fmt.Errorf("%w: it has %d bytes, and %s is %d", rpcclient.ErrTooLarge, e.Size(), rpcclient.KeyMaxEventSize, s.maxEventSize),
			})
		case headersLimited && len(e.Headers) > maxHeaders:
			batch.Refuse(component.Refusal{
				Event: e, ByDestination: true,
				Err: fmt.Errorf("%w: it has %d headers, and the next agent accepts at most %d", rpcclient.ErrTooLarge, len(e.Headers), maxHeaders),
			})
		default:
			fitting = append(fitting, e)
		}
	}
	return fitting
}

// failed makes the next batch smaller if the size of events may have caused err.
func (s *rpc) failed(events []event.Event, err error) error {
	failure, _ := errors.AsType[*rpcclient.DeliveryError](err)
	switch {
	case errors.Is(err, rpcclient.ErrForbidden):
		return component.WithSummary(err, "forbidden by the next agent")
	case errors.Is(err, rpcclient.ErrBusy):
		s.limit.Rejected(len(events)) // smaller batches fit sooner, and no event is to blame
		return component.WithSummary(err, "the next agent is busy")
	case errors.Is(err, rpcclient.ErrRejected):
		s.rejected(events)
		return component.WithNextStep(component.WithSummary(err, "rejected by the next agent"),
			"Run millrace status on the next agent, or read its log. Usually its channel is full.")
	case failure == nil || failure.InDoubt == 0: // nothing was written
	case errors.Is(err, os.ErrDeadlineExceeded):
		// Shrink at the first timeout: a slow agent may still store the batch, so each
		// retry would duplicate it.
		if verdict := s.limit.Shrink(failure.InDoubt); verdict == batchsize.Shrunk {
			s.log.Warn("sending smaller batches after a timeout", "events", s.limit.Size())
		}
	default:
		if verdict := s.limit.Rejected(failure.InDoubt); verdict == batchsize.Shrunk {
			s.log.Warn("sending smaller batches: the next agent closed the connection, perhaps because of its request size limit", "events", s.limit.Size())
		}
	}
	return err
}

func (s *rpc) rejected(events []event.Event) {
	switch s.limit.Rejected(len(events)) {
	case batchsize.Shrunk:
		s.log.Warn("sending smaller batches: the next agent's channel is full, or its transactionCapacity is below batch-size",
			"events", s.limit.Size())
	case batchsize.Stuck:
		s.health.Raise(component.Condition{
			Kind: conditionEventRejected, Summary: "the next agent rejects even a single event",
			NextStep: "Check the next agent's channel and sinks. If its channel is too small for the event, lower max-event-size here.",
			Err: fmt.Errorf("the next agent's channel is full, or too small for this event of %d bytes; lower %s to dead-letter such events",
				events[0].Size(), rpcclient.KeyMaxEventSize),
		})
	case batchsize.Retry:
	}
}
