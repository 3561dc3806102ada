// Package transport carries calls to one agent over a pool of connections, in
// whichever protocol its codec speaks.
//
// A call that finds an idle connection is made on the caller's own goroutine,
// because handing it to another would add half to a round trip on loopback. If
// it takes longer than a moment, it moves to a goroutine of the pool, and the
// caller only waits, free to leave. Other calls queue for those goroutines,
// which send single events that are waiting together as one batch.
package transport

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/batchsize"
	"example.com/millrace/internal/rpc/wire"
)

// MaxCallBytes is the most that one call of several events holds. Java's Thrift
// source hangs up on about twice that.
const MaxCallBytes = 8 << 20

// Config says how to reach an agent.
type Config struct {
	Codec   wire.Codec
	Address string
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)

	// TLS, if set, gives the configuration for each new connection.
	TLS func() *tls.Config
	// ServerName is the name to expect if that configuration has none.
	ServerName string

	Deflate      bool
	DeflateLevel int
	// CompressFirst puts deflate inside TLS rather than around it.
	CompressFirst bool

	ConnectTimeout time.Duration
	RequestTimeout time.Duration
	MaxConnections int
	// MaxAge, if set, is about how long a connection is used.
	MaxAge time.Duration
	// MaxMerge is the most single events that are sent as one batch.
	MaxMerge int
	// OnPanic, if set, is given a panic on one of the pool's goroutines.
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
	// CanMove, if set, is asked while the call is unwritten and the agent is
	// stalled. If it reports true, the call returns ErrMoved. It runs under the
	// pool's lock.
	CanMove func() bool
}

// A Pool sends calls to one agent. It is safe for concurrent use, and has no
// goroutine while it is idle.
type Pool struct {
	config   Config
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	panicked chan struct{} // closed after a panic
	silence  *Silence
	spare    sync.Pool // of *call
	// understood is set once the agent has answered properly. From then on a
	// failure is not blamed on the settings.
	understood atomic.Bool

	mu              sync.Mutex       // guards the fields below
	queue           []*call          // unwritten calls, which the busy slots will take
	merge           *batchsize.Limit // how many of them may travel together
	idle            []*slot          // the most recently used last
	busy            int              // slots that are dialling or calling
	coming          int              // those of them that will soon take calls from the queue
	regrouping      int              // those that have just answered merged calls, and will in a moment
	conns           map[*conn]bool   // all that are open; true once past the handshake
	lastDialFailure time.Time
	watchdog        *time.Timer // runs until it finds the queue empty
	refusal         error       // what new calls get, once draining or closed
	quiet           sync.Cond   // signalled when busy falls to zero
}

// NewPool returns a pool that connects when it is first used.
func NewPool(config Config) *Pool {
	p := &Pool{config: config, silence: NewSilence(), merge: batchsize.New(config.MaxMerge), conns: map[*conn]bool{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.spare.New = func() any { return newCall() }
	p.quiet.L, p.panicked = &p.mu, make(chan struct{})
	return p
}

// Send returns nil once the agent has answered OK. With an error, inDoubt says
// whether the events may be stored all the same. They are not read after Send
// returns, though a call already written runs on.
func (p *Pool) Send(ctx context.Context, request Request) (inDoubt bool, err error) {
	c := p.spare.Get().(*call)
	c.encode(p.config.Codec, request)

	p.mu.Lock()
	if err := p.refusal; err != nil {
		p.mu.Unlock()
		return false, err
	}
	var s *slot
	if c.method != wire.Append || !p.canMerge() {
		s = p.takeIdle()
	}
	if s == nil {
		p.enqueue(c)
		p.grow()
	}
	p.mu.Unlock()

	if s != nil && s.callInline(ctx, c, request.GiveUp) {
		p.recycle(c)
		return false, nil
	}
	return p.await(ctx, c, request.GiveUp)
}

// Stalled reports whether the agent has gone quiet with work outstanding.
func (p *Pool) Stalled() bool { return p.silence.Stalled() }

// Drain turns new calls away with [ErrMoved], and returns when the others have
// ended.
func (p *Pool) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal == nil {
		p.refusal = ErrMoved
	}
	for p.busy > 0 {
		p.quiet.Wait()
	}
}

// Close ends every call with [ErrClosed], and returns once the pool has no
// connection or goroutine left.
func (p *Pool) Close() {
	p.cancel()
	p.mu.Lock()
	if p.refusal == nil {
		p.refusal = ErrClosed
	}
	p.failQueue(ErrClosed)
	for c := range p.conns {
		p.discard(c)
	}
	p.idle = nil
	if p.watchdog != nil {
		p.watchdog.Stop()
	}
	p.mu.Unlock()
	p.Drain()
}

// await waits for a call that is in the queue or with one of the goroutines.
func (p *Pool) await(ctx context.Context, c *call, giveUp time.Time) (inDoubt bool, err error) {
	select {
	case <-c.done:
		return p.collect(c)
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.alarm(giveUp):
		err = ErrGaveUp
	case <-p.panicked:
		err = ErrPanicked
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.queue, c); i >= 0 {
		p.queue = slices.Delete(p.queue, i, i+1)
		return false, err
	}
	select {
	case <-c.done:
		return p.collect(c)
	default:
		return true, err // its slot still has the call, which is therefore not reused
	}
}

func (p *Pool) collect(c *call) (inDoubt bool, err error) {
	inDoubt, err = c.inDoubt, c.err
	p.recycle(c)
	return inDoubt, err
}

func (p *Pool) recycle(c *call) {
	c.reset()
	p.spare.Put(c)
}
