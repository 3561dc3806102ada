package channelrunner

import (
	"context"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/membudget"
)

const (
	// overflowBytes is how far one stop of one source may overfill its channels.
	overflowBytes = 32 << 20
	// overflowEventCost makes empty events count towards that.
	overflowEventCost = 128
)

// An Overflow lets a stopping source put the events that it has in flight into a full
// channel. Its senders cannot send them again, and the wait for capacity would outlast
// the stop.
type Overflow struct {
	stopping context.Context
	spent    atomic.Int64
}

// NewOverflow returns an Overflow for a source that begins to stop when stopping ends.
func NewOverflow(stopping context.Context) *Overflow { return &Overflow{stopping: stopping} }

// IsActive reports whether the source is stopping. o may be nil.
func (o *Overflow) IsActive() bool { return o != nil && o.stopping.Err() != nil }

// reserve is like r.Reserve, but overfills the channel once the source is stopping.
func (o *Overflow) reserve(ctx context.Context, r component.Reserver, size component.Size, timeout time.Duration) error {
	untilStop, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.stopping, cancel)()
	err := r.Reserve(untilStop, size, timeout)
	if err == nil || ctx.Err() != nil || !o.IsActive() {
		return err
	}
	spent := o.spent.Add(int64(size.Bytes + size.Events*overflowEventCost))
	if spent > int64(membudget.Share(overflowBytes, 8)) {
		return r.Reserve(ctx, size, timeout)
	}
	return r.Overfill(size)
}
