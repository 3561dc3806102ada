//go:build !race

// The race detector makes a sync.Pool drop what it is given, at random.

package producer_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

func TestSendAllocatesNothing(t *testing.T) {
	// A collection empties the pools, and so would AllocsPerRun if it had to change GOMAXPROCS.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30)) // in case Send does allocate
	for name, tc := range map[string]struct {
		config producer.Config
		body   int
		allocs float64 // for a thousand events, with their delivery
	}{
		"defaults":         {producer.Config{}, 200, 0},
		"waiting for room": {producer.Config{MaxEvents: 20}, 200, 0},
		"large events":     {producer.Config{}, 64 << 10, 0},
		// Delivery takes a slab for some 400 IDs, since a client may keep them.
		"with IDs": {producer.Config{IDHeader: "id"}, 200, 3},
	} {
		t.Run(name, func(t *testing.T) {
			var paused sync.Mutex
			p := start(t, clientFunc(func(context.Context, []event.Event) error {
				paused.Lock()
				defer paused.Unlock()
				return nil
			}), tc.config)
			ctx, body := t.Context(), make([]byte, tc.body)
			var failure error
			send := func(wait bool) error {
				e := event.Event{Headers: event.Headers{{Key: "host", Value: "web-01"}, {Key: "app", Value: "shop"}}, Body: body}
				if wait {
					return p.Send(ctx, e)
				}
				return p.TrySend(e)
			}

			// Fill the buffer once, so that the pools suffice however far delivery falls behind.
			paused.Lock()
			for failure == nil {
				failure = send(false)
			}
			paused.Unlock()
			require.ErrorIs(t, failure, producer.ErrFull)
			failure = p.Flush(ctx)

			allocs := testing.AllocsPerRun(50, func() {
				for range 1000 {
					failure = errors.Join(failure, send(true))
				}
			})
			require.NoError(t, failure)
			require.LessOrEqual(t, allocs, tc.allocs)
		})
	}
}
