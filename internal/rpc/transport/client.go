// Package transport sends calls to one agent over a pool of connections, in any
// protocol that has a [wire.Codec].
//
// A call that finds an idle connection runs on the caller's goroutine, because
// passing it to another would add half to a round trip on loopback. If it takes
// longer than 10 ms, a background goroutine takes it over, so that the caller can
// return when its context ends. Other calls wait in a queue for those goroutines.
//
// Three parts do not depend on each other: a pool keeps the connections, a
// mergeQueue combines waiting single events into batches, and a splitter resends
// such a batch in parts if it is rejected. A worker uses all three.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/internal/rpc/wire"
)

// MaxCallBytes is the most that one call of several events holds. Java's Thrift
// source closes the connection at about twice that.
const MaxCallBytes = 8 << 20

// stallCheckInterval is how often waiting calls are checked for a stalled agent.
const stallCheckInterval = 50 * time.Millisecond

// Config says how to reach an agent.
type Config struct {
	Codec   wire.Codec
	Address string
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)

	// TLS, if set, gives the configuration for each new connection.
	TLS func() *tls.Config
	// ServerName is the name to expect if that configuration has none.
	ServerName string
	// Authenticate, if set, does a handshake with ServerName on each new connection.
	Authenticate func(ctx context.Context, conn net.Conn, host string) (net.Conn, error)

	Deflate      bool
	DeflateLevel int
	// CompressFirst puts deflate inside TLS rather than around it.
	CompressFirst bool

	ConnectTimeout time.Duration
	RequestTimeout time.Duration
	MaxConnections int
	// MaxAge, if set, is about how long a connection is used.
	MaxAge time.Duration
	// MaxMerge is the most single events that are sent as one batch, and where
	// [Client.CallSize] starts.
	MaxMerge int
	// Grow makes CallSize follow the limit that the agent states, and a call that is over
	// its connection's limit end with a [*SplitError].
	Grow bool
	// OnPanic, if set, is given a panic on one of the client's goroutines.
	OnPanic func(value any, stack []byte)
}

// A Request is one call to make.
type Request struct {
	Method wire.Method
	Events []event.Event
	// Size is at least the bytes that the events take once encoded.
	Size int
	// GiveUp, if set, is when to stop waiting and return ErrGaveUp.
	GiveUp time.Time
	// CanMove, if set, is called while the call is unwritten and the agent is
	// stalled. If it reports true, the call returns ErrMoved. It runs under the
	// client's lock.
	CanMove func() bool
}

// A Client sends calls to one agent. It is safe for concurrent use, and has no
// goroutine while it is idle.
type Client struct {
	config    Config
	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	panicked  chan struct{} // closed after a panic
	stall     *StallDetector
	growth    *growth
	freeCalls sync.Pool // of *call
	// verified is set once the agent has sent a valid response. From then on a
	// failure is not blamed on the settings.
	verified atomic.Bool

	mu         sync.Mutex // guards the fields below
	pool       pool
	queue      mergeQueue
	stallTimer *time.Timer // runs until it finds the queue empty
	refusal    error       // what new calls get, once draining or closed
}

// NewClient returns a client that connects when it is first used.
func NewClient(config Config) *Client {
	t := &Client{
		config:   config,
		panicked: make(chan struct{}),
		stall:    NewStallDetector(),
		growth:   newGrowth(config.MaxMerge, config.RequestTimeout),
		pool:     pool{size: config.MaxConnections, conns: map[*conn]struct{}{}},
		queue:    mergeQueue{limit: batchsize.New(config.MaxMerge)},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.freeCalls.New = func() any { return newCall() }
	t.pool.allIdle.L = &t.mu
	return t
}

// Send returns nil once the agent has responded OK. With an error, inDoubt says
// whether the events may have been stored anyway. They are not read after Send
// returns, though a call that is already written continues.
func (t *Client) Send(ctx context.Context, request Request) (inDoubt bool, err error) {
	c := t.freeCalls.Get().(*call)
	c.encode(t.config.Codec, request)

	t.mu.Lock()
	if err := t.refusal; err != nil {
		t.mu.Unlock()
		return false, err
	}
	var w *worker
	if !t.queue.shouldJoin(c) {
		w = t.pool.takeIdle()
	}
	if w == nil {
		t.enqueue(c)
		t.addWorkerIfNeeded()
	}
	t.mu.Unlock()

	if w != nil {
		stored := w.callInline(ctx, c, request.GiveUp)
		if stored {
			return t.collect(c)
		}
	}
	return t.wait(ctx, c, request.GiveUp)
}

// Stalled reports whether the agent has stopped responding while calls are in flight.
func (t *Client) Stalled() bool { return t.stall.Stalled() }

// Drain refuses new calls with [ErrMoved], and returns when the others have ended.
func (t *Client) Drain() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = cmp.Or(t.refusal, ErrMoved)
	t.pool.waitUntilIdle()
}

// Close ends every call with [ErrClosed], and returns once the client has no
// connection or goroutine left.
func (t *Client) Close() {
	t.cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = cmp.Or(t.refusal, ErrClosed)
	t.queue.failAll(ErrClosed)
	if t.stallTimer != nil {
		t.stallTimer.Stop()
	}
	t.pool.close()
	t.pool.waitUntilIdle()
}

// wait returns the result of a call that is in the queue or with a worker.
func (t *Client) wait(ctx context.Context, c *call, giveUp time.Time) (inDoubt bool, err error) {
	select {
	case <-c.done:
		return t.collect(c)
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.timerAt(giveUp):
		err = ErrGaveUp
	case <-t.panicked:
		err = ErrPanicked
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue.remove(c) {
		return false, err
	}
	select {
	case <-c.done:
		return t.collect(c)
	default:
		return true, err // a worker still has the call, so it is not reused
	}
}

// collect returns the result of a finished call, and recycles the call.
func (t *Client) collect(c *call) (inDoubt bool, err error) {
	inDoubt, err = c.inDoubt, c.err
	c.reset()
	t.freeCalls.Put(c)
	return inDoubt, err
}

// enqueue adds c to the queue. t.mu is held.
func (t *Client) enqueue(c *call) {
	t.queue.add(c)
	if c.canMove != nil && t.stallTimer == nil {
		t.stallTimer = time.AfterFunc(stallCheckInterval, t.moveCallsIfStalled)
	}
}

// addWorkerIfNeeded opens another connection, unless each waiting call already has a
// worker on its way. t.mu is held.
func (t *Client) addWorkerIfNeeded() {
	if t.queue.len() > t.pool.arriving && t.pool.canGrow() {
		w := &worker{client: t}
		t.pool.add(w)
		w.start(w.run)
	}
}

func (t *Client) moveCallsIfStalled() {
	defer t.recoverPanic(nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Stalled() {
		t.queue.failMovable()
	}
	if t.queue.len() > 0 {
		t.stallTimer.Reset(stallCheckInterval)
	} else {
		t.stallTimer = nil
	}
}

// recoverPanic, when deferred, makes every call fail from then on, since the client's
// state is no longer known. Close still works. w is the goroutine's worker, or nil.
func (t *Client) recoverPanic(w *worker) {
	if t.config.OnPanic == nil {
		return
	}
	value := recover()
	if value == nil {
		return
	}
	t.config.OnPanic(value, debug.Stack())

	t.mu.Lock()
	defer t.mu.Unlock()
	if !errors.Is(t.refusal, ErrPanicked) {
		t.refusal = ErrPanicked
		close(t.panicked)
	}
	if w != nil {
		w.conn = nil // Close closes it
		t.pool.release(w)
	}
}
