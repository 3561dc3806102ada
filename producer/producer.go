// Package producer sends events to Flume without waiting for each response.
//
// A [Producer] copies events into a bounded buffer and delivers them in batches
// through any [rpcclient.RpcClient]. It retries until it is closed, keeps their
// order by default (duplicates aside), and drops nothing silently: an accepted event is stored,
// returned by [Producer.Close], or given to [Config.OnRejected]. Delivery is
// at least once. The buffer is in memory, so a crash loses it.
//
// # A spool
//
// With [Config.SpoolDir], events wait on disk instead. Send returns once its event
// is synced there, and the next producer on that directory delivers what is left
// before any new event. Make such a producer with [Open].
//
// # Callbacks
//
// OnError, OnRejected and the function given to [Producer.SendFunc] run with no
// lock held, on the goroutine that delivers the batch, and so concurrently if
// MaxInFlight is over 1. That goroutine delivers nothing meanwhile: a callback
// may use TrySend and Stats, but Send, Flush and Close may wait there until their
// context ends. A panic in a callback is logged, and delivery goes on.
//
// The one exception is the callback of an event that a spool has lost to damage,
// which runs on the goroutine that reads the spool.
//
// # A client of your own
//
// As with an io.Writer, the slices given to AppendBatch (events, headers and
// bodies) are reused once it returns. Their strings may be kept. An error means
// that nothing was stored, unless it is a [*rpcclient.DeliveryError] that says
// otherwise. [rpcclient.ErrRejected] and [rpcclient.ErrTooLarge] make batches
// shrink, unless the error is also [rpcclient.ErrForbidden], and a panic counts as a failed attempt.
package producer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/rpcclient"
)

// gracePeriod is how long Close waits for a client or a callback after cancelling
// the calls in flight, and how long Send waits for the disk after its context ends.
const gracePeriod = time.Second

// A Producer buffers events and delivers them in the background. It is safe for
// concurrent use.
type Producer struct {
	client       rpcclient.RpcClient
	config       Config
	log          *slog.Logger
	maxEventSize int
	batchEvents  int
	queue        queue
	progress     progress
	openErr      error // why New could not open the spool

	accepting      context.Context // its cause is why events are refused
	stopAccepting  context.CancelCauseFunc
	delivering     context.Context // ends when delivery is to stop, finished or not
	stopDelivering context.CancelCauseFunc
	calls          atomic.Pointer[callContext]
	running        sync.WaitGroup // the goroutines that may run the program's code
	stopped        chan struct{}  // closed when they have returned
	closeOnce      sync.Once
	closeErr       error

	refused, retried, failures atomic.Uint64

	mu       sync.Mutex // guards the fields below
	lastErrs []error    // for each worker, why its current events are not delivered
	failing  int        // workers that have failed since their last success
}

// New starts a producer that delivers through client. Close the producer first,
// and then the client. If the client is found closed, the producer refuses
// further events with [rpcclient.ErrClosed], and keeps the rest for Close.
//
// If [Config.SpoolDir] cannot be used, New logs why, and every call on the producer
// returns the error that [Open] would have returned.
func New(client rpcclient.RpcClient, config Config) *Producer {
	p, err := Open(client, config)
	if err != nil {
		config.SpoolDir = ""
		p, _ = Open(client, config) // only a spool can fail
		p.log.Error("the producer cannot open its spool, so it refuses all events", "error", err)
		p.openErr = err
		p.refuse(err)
	}
	return p
}

// Open is like [New], but returns an error that wraps [ErrSpool] if
// [Config.SpoolDir] cannot be used. Nothing else makes it fail.
func Open(client rpcclient.RpcClient, config Config) (*Producer, error) {
	return open(client, config, seglog.OS{})
}

func open(client rpcclient.RpcClient, config Config, fsys seglog.FS) (*Producer, error) {
	config = config.withDefaults()
	p := &Producer{
		client:       client,
		config:       config,
		log:          ownlog.NewLimited(config.Logger),
		maxEventSize: rpcclient.MaxEventSize(client),
		batchEvents:  min(max(client.BatchSize(), 1), config.MaxEvents),
		progress:     progress{waiters: map[pace.Signal]uint64{}},
		stopped:      make(chan struct{}),
		lastErrs:     make([]error, config.MaxInFlight),
	}
	p.accepting, p.stopAccepting = context.WithCancelCause(context.Background())
	p.delivering, p.stopDelivering = context.WithCancelCause(context.Background())
	p.calls.Store(newCallContext(context.WithCancel(p.delivering)))

	if config.SpoolDir == "" {
		p.queue = newMemoryQueue(config, p.batchEvents)
	} else {
		spool, err := openSpool(config, p.batchEvents, p.maxEventSize, fsys, p.log)
		if err != nil {
			return nil, err
		}
		p.queue, p.maxEventSize = spool, min(p.maxEventSize, maxSpooledEvent)
		go spool.write() // close waits for it
		p.running.Go(func() { spool.read(p.delivering, p.finish) })
	}
	for id := range config.MaxInFlight {
		p.running.Go(newWorker(p, id).run)
	}
	go func() {
		p.running.Wait()
		close(p.stopped)
	}()
	return p, nil
}

// MaxEventSize returns the size of the largest event that the client takes,
// headers included. [Config.IDHeader] counts towards it.
func (p *Producer) MaxEventSize() int { return p.maxEventSize }

// Send copies e into the buffer, and waits only while that is full. nil means
// that e is accepted, not yet that it is stored. An error means that it will not
// be sent: it is the context's, [ErrClosed], or wraps [rpcclient.ErrTooLarge] or
// [rpcclient.ErrClosed]. ctx bounds only the wait: if there is space, e is accepted
// even when ctx has ended.
//
// With a spool, nil means that e is synced to disk, and a failure of the disk
// wraps [ErrSpool]. Concurrent calls share a sync. Once there is space for e, Send
// waits for that sync up to a second past the end of ctx. If it gives up then, the
// error wraps both ErrSpool and the context's, and e may still be sent.
func (p *Producer) Send(ctx context.Context, e event.Event) error {
	return p.send(ctx, e, sendOptions{wait: true})
}

// TrySend is like Send, but never waits. It returns [ErrFull] if there is no
// space, or if other senders are waiting for space.
//
// It does not wait for a spool's disk either: e survives a crash from the next
// sync on, which begins at once. [Producer.Sync] waits for that.
func (p *Producer) TrySend(e event.Event) error {
	return p.send(context.Background(), e, sendOptions{})
}

// SendFunc is like Send. If it returns nil, done is called exactly once: with
// nil when e is stored, with the rejection if e went to [Config.OnRejected] or is oversized, or,
// from Close, with the [*UnsentError] that holds e. ctx bounds only the wait for
// space. With a spool, Close passes [ErrLeftInSpool] instead, and an event that is
// damaged on disk gets an error that wraps [ErrSpool].
func (p *Producer) SendFunc(ctx context.Context, e event.Event, done func(error)) error {
	return p.send(ctx, e, sendOptions{wait: true, done: done})
}

// sendOptions are what the ways of sending differ in.
type sendOptions struct {
	done    func(error) // may be nil
	tracker *Tracker    // may be nil
	wait    bool
}

// send calls put on the queue's concrete type. Passing e through an interface
// would move the caller's headers and body to the heap, on every call.
func (p *Producer) send(ctx context.Context, e event.Event, opts sendOptions) error {
	size := measure(e, p.config.IDHeader)
	var err error
	if size.bytes > p.maxEventSize {
		err = fmt.Errorf("producer: %w: it has %d bytes, and %s is %d",
			rpcclient.ErrTooLarge, size.bytes, rpcclient.KeyMaxEventSize, p.maxEventSize)
	} else {
		switch q := p.queue.(type) {
		case *memoryQueue:
			err = q.put(ctx, e, size, opts)
		case *spoolQueue:
			err = q.put(ctx, e, size, opts)
		}
	}
	if err != nil {
		p.refused.Add(1)
	}
	return err
}

// refuse stops accepting events. If it is called again, the first reason stays.
func (p *Producer) refuse(reason error) {
	p.stopAccepting(reason)
	p.queue.refuse(context.Cause(p.accepting))
}

// failure returns the reason why events are not being delivered, if any.
func (p *Producer) failure() error {
	p.mu.Lock()
	failure := cmp.Or(p.lastErrs...)
	p.mu.Unlock()
	return cmp.Or(failure, p.queue.failure())
}

// withFailure adds the current failure, if any, to err.
func (p *Producer) withFailure(err error) error {
	failure := p.failure()
	if failure == nil {
		return err
	}
	return fmt.Errorf("%w; the last attempt: %w", err, failure)
}

// finish reports the outcome of the n events numbered from first on, which have
// left the queue.
func (p *Producer) finish(first uint64, n int, callbacks []func(error), outcome error) {
	p.runCallbacks(callbacks, outcome)
	p.progress.finish(first, n)
}

func (p *Producer) runCallbacks(callbacks []func(error), outcome error) {
	for _, done := range callbacks {
		_ = p.catchPanic("the callback of SendFunc or a Tracker", func() { done(outcome) })
	}
}

// catchPanic runs the program's own code, and returns an error if that panics. The
// panic would otherwise end the process, and lose every buffered event.
func (p *Producer) catchPanic(name string, run func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("producer: panic in %s: %v", name, value)
			p.log.Error("the producer recovered from a panic", "in", name, "panic", value, "stack", string(debug.Stack()))
		}
	}()
	run()
	return nil
}
