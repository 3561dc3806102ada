package rpcclient

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/orderselector"
)

// A router implements every client of this package. It splits batches into chunks and
// picks a host for each. The kinds of client differ only in their hosts, and in the
// order in which they try them.
type router struct {
	*settings

	selector *orderselector.OrderSelector[*host]
	balances bool
	sticky   bool                 // whether failover stays on the host that last succeeded
	current  atomic.Pointer[host] // that host
	members  atomic.Pointer[membership]

	keylessCalls       atomic.Uint64
	warnedOfMissingKey atomic.Bool

	deliveries sync.Pool       // of *delivery
	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	closeOnce  sync.Once
	closeErr   error

	// mu guards the fields below, and the hosts of each group. Close ends ctx while it holds
	// mu, and after that no host is replaced and no background goroutine is started.
	mu         sync.Mutex
	groups     []*group // nil if the hosts are children
	hostsFixed error    // why the hosts cannot be set, if they cannot
}

// A membership is the router's hosts at one time. It never changes.
type membership struct {
	hosts       []*host
	byInfo      map[hostselector.HostInfo]*host
	discoveries []*discovery
}

func newRouter(s *settings) *router {
	r := &router{
		settings: s,
		selector: s.newSelector(),
		balances: s.clientType == typeLoadBalance,
		sticky:   s.clientType != typeLoadBalance && !s.failback,
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.deliveries.New = func() any { return newDelivery(r) }
	return r
}

func (r *router) hosts() []*host { return r.members.Load().hosts }

func (r *router) setMembers(m membership) {
	m.byInfo = make(map[hostselector.HostInfo]*host, len(m.hosts))
	for _, h := range m.hosts {
		m.byInfo[h.info] = h
	}
	r.selector.SetItems(m.hosts) // first, so that it knows every host that a call can find in m
	r.members.Store(&m)
}

// Append sends one event, and returns nil once it is stored.
func (r *router) Append(ctx context.Context, e event.Event) error {
	d := r.deliveries.Get().(*delivery)
	d.single[0] = e
	err := d.run(ctx, wire.Append, d.single[:])
	d.single[0] = event.Event{}
	r.deliveries.Put(d)
	return err
}

// AppendBatch sends the events in order, and returns nil once all are stored.
func (r *router) AppendBatch(ctx context.Context, events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	d := r.deliveries.Get().(*delivery)
	err := d.run(ctx, wire.AppendBatch, events)
	r.deliveries.Put(d)
	return err
}

// BatchSize returns [KeyBatchSize], or its default. See also [NextBatchSize].
func (r *router) BatchSize() int { return r.batchSize }

// MaxEventSize returns the size of the largest event, headers included.
func (r *router) MaxEventSize() int { return r.maxEventSize }

// IsActive is true until Close.
func (r *router) IsActive() bool { return r.ctx.Err() == nil }

// Close ends the calls in flight with [ErrClosed], and returns once the client
// has no goroutine or connection left.
func (r *router) Close() error {
	r.closeOnce.Do(func() {
		r.mu.Lock()
		r.cancel()
		r.mu.Unlock()
		for _, h := range r.hosts() { // first, since a child's probe may not stop until then
			r.closeErr = errors.Join(r.closeErr, h.close())
		}
		r.background.Wait()
	})
	return r.closeErr
}

// spawn runs work, which must end with r.ctx, unless the router is closed.
func (r *router) spawn(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil {
		r.background.Go(func() {
			defer r.recoverPanic()
			work()
		})
	}
}

func (r *router) recoverPanic() {
	if r.hooks.OnPanic == nil {
		return
	}
	if value := recover(); value != nil {
		r.hooks.OnPanic(value, debug.Stack())
	}
}
