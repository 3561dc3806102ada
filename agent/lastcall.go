package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
)

const (
	// lastCallBytes is how far one stop of one source may overfill its channels.
	lastCallBytes = 32 << 20
	// lastCallEventCost makes empty events count towards that.
	lastCallEventCost = 128
)

// A lastCall lets a stopping source put what it has in hand into a full channel.
// Its senders cannot send those events again, and the wait for room would outlast
// the stop.
type lastCall struct {
	stopping context.Context // ends when the source begins to stop
	spent    atomic.Int64
}

// reserve is like r.Reserve, but overfills the channel once the source is stopping.
func (l *lastCall) reserve(ctx context.Context, r component.Reserver, size component.Size, wait time.Duration) error {
	if err := r.Reserve(ctx, size, 0); !errors.Is(err, component.ErrFull) {
		return err
	}
	untilStop, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.stopping, cancel)()
	err := r.Reserve(untilStop, size, wait)
	if err == nil || ctx.Err() != nil || l.stopping.Err() == nil {
		return err
	}
	if l.spent.Add(int64(size.Bytes+size.Events*lastCallEventCost)) > lastCallBytes {
		return r.Reserve(ctx, size, wait)
	}
	return r.Overfill(size)
}
