package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcclient"
)

func avroType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "avro",
		Aliases: []string{"org.apache.flume.sink.AvroSink"},
		Help: "Sends events to the Avro source at `hostname` and `port`, or to several through `hosts` and `client.type`. It takes " +
			"IPv6 addresses and every key of the client. A rejected event is never given up, and the stored part of a batch is " +
			"not sent again.\n\n" +
			"As in Flume, a `batch-size` below 1 or a bare time-out below 1000 means the default, here with a warning; write " +
			"`500ms` for a short time-out.",
		Differences: new(rpc).unlike().All,
		InFlume:     rpcInFlume,
		New:         func() component.Sink { return &rpc{} },
	}
}

func thriftType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:        "thrift",
		Aliases:     []string{"org.apache.flume.sink.ThriftSink"},
		Help:        "Like the `avro` sink, for a Thrift source. Kerberos is not built, so its keys stop the start.",
		Differences: newThrift().unlike().All,
		InFlume:     rpcInFlume,
		New:         func() component.Sink { return newThrift() },
	}
}

func newThrift() *rpc { return &rpc{settings: rpcSettings{thrift: true}} }

// An rpc sink is a client of the next agent.
type rpc struct {
	settings rpcSettings
	options  []rpcclient.Option
	log      *slog.Logger

	maxEventSize int
	limit        *batchsize.Limit
	client       rpcclient.RpcClient
	// stored are the first events of a failed batch, which the next agent holds
	// although they went back to the channel. Those that were refused are left out.
	stored []event.Event
}

func (s *rpc) Keys() []config.Key { return s.settings.keys() }

// Configure makes a client only to check the settings. That does no network I/O.
func (s *rpc) Configure(setup *component.Setup) error {
	s.log = setup.Log
	s.options = append(s.options, rpcclient.WithDialer(newConnectionCounts(setup.Counters).dial))
	ownErr := s.settings.resolve(setup)
	client, err := s.newClient(func(key, message string) { setup.Warn(s.settings.spelling(key), message) })
	if err == nil {
		s.limit, s.maxEventSize = batchsize.New(client.BatchSize()), rpcclient.MaxEventSize(client)
		err = client.Close()
	}
	return errors.Join(ownErr, s.settings.explain(err))
}

// newClient passes the client's doubts about its settings to warn, and its later
// lines to the log.
func (s *rpc) newClient(warn func(key, message string)) (rpcclient.RpcClient, error) {
	log, configured := divertWarnings(s.log, warn)
	defer configured()
	return rpcclient.New(s.settings.client.Values, append(slices.Clip(s.options), rpcclient.WithLogger(log))...)
}

func (s *rpc) Open(context.Context) (err error) {
	s.client, err = s.newClient(func(string, string) {}) // Configure has reported them
	return err
}

func (s *rpc) Close(context.Context) error { return s.client.Close() }

func (s *rpc) BatchSize() int { return s.limit.Size() }

func (s *rpc) Write(ctx context.Context, batch *component.Batch) error {
	var stored []event.Event // of this batch, before its latest refusal
	for events := batch.Events; len(events) > 0; {
		done := commonPrefix(s.stored, events)
		if s.stored = s.stored[done:]; done == len(events) {
			return nil
		}
		sent, err := s.send(ctx, events[done:])
		if sent > 0 {
			s.stored = nil
		}
		done += sent
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, rpcclient.ErrTooLarge):
			s.stored = slices.Concat(stored, events[:done], s.stored)
			return err
		}
		batch.Refuse(component.Refusal{Event: events[done], Err: err})
		stored, events = append(stored, events[:done]...), events[done+1:]
	}
	return nil
}

// send returns how many of the events, from the first, are stored.
func (s *rpc) send(ctx context.Context, events []event.Event) (int, error) {
	err := s.client.AppendBatch(ctx, events)
	if err == nil {
		s.limit.Stored()
		return len(events), nil
	}
	if errors.Is(err, rpcclient.ErrTooLarge) {
		i := slices.IndexFunc(events, func(e event.Event) bool { return e.Size() > s.maxEventSize })
		return s.sendUpTo(ctx, events, i, fmt.Sprintf("%d bytes, and %s is %d", events[i].Size(), rpcclient.KeyMaxEventSize, s.maxEventSize))
	}
	var sent int
	if failure, ok := errors.AsType[*rpcclient.DeliveryError](err); ok {
		sent = failure.Delivered
	}
	if limit, found := wire.HeaderLimitIn(err); found {
		rest := events[sent:]
		if i := slices.IndexFunc(rest, func(e event.Event) bool { return len(e.Headers) > limit }); i >= 0 {
			more, err := s.sendUpTo(ctx, rest, i, fmt.Sprintf("%d headers, and the next agent takes %d", len(rest[i].Headers), limit))
			return sent + more, err
		}
	}
	if errors.Is(err, rpcclient.ErrRejected) {
		s.rejected(events[sent:])
	}
	return sent, err
}

// sendUpTo sends the events before the one at i, which has too much of something.
func (s *rpc) sendUpTo(ctx context.Context, events []event.Event, i int, excess string) (int, error) {
	if i > 0 {
		if sent, err := s.send(ctx, events[:i]); err != nil {
			return sent, err
		}
	}
	return i, fmt.Errorf("%w: it has %s", rpcclient.ErrTooLarge, excess)
}

func (s *rpc) rejected(events []event.Event) {
	switch s.limit.Rejected(len(events)) {
	case batchsize.Shrunk:
		s.log.Warn("sending smaller batches: the next agent's channel is full, or its transactionCapacity is below batch-size",
			"events", s.limit.Size())
	case batchsize.Stuck:
		s.log.Warn("the next agent rejects even a single event, which stays in the channel: "+
			"its channel is full, or too small for the event, which a lower max-event-size would set aside", "bytes", events[0].Size())
	case batchsize.Retry:
	}
}

// commonPrefix returns how many events at the start of a and b are equal. Equal
// is as good as identical: if another sink took the first of two twins from the
// channel, that one has been delivered twice.
func commonPrefix(a, b []event.Event) int {
	n := 0
	for n < len(a) && n < len(b) && string(a[n].Body) == string(b[n].Body) && slices.Equal(a[n].Headers, b[n].Headers) {
		n++
	}
	return n
}
