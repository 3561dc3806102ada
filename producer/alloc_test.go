//go:build !race

// The race detector makes a sync.Pool drop what it is given, at random.

package producer_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

func TestSendAllocatesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		config producer.Config
		body   int
		allocs float64 // for a thousand events, with their delivery
	}{
		"defaults":         {producer.Config{}, 200, 0},
		"waiting for room": {producer.Config{MaxEvents: 20}, 200, 0},
		"large events":     {producer.Config{}, 64 << 10, 0},
		// Delivery takes a slab for some 400 IDs, since a client may keep them, and
		// a collection in the middle of a run costs a new decoder.
		"with IDs": {producer.Config{IDHeader: "id"}, 200, 10},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, clientFunc(func(context.Context, []event.Event) error { return nil }), tc.config)
			ctx, body := t.Context(), make([]byte, tc.body)
			var failure error
			sendMany := func(n int) {
				for range n {
					headers := event.Headers{{Key: "host", Value: "web-01"}, {Key: "app", Value: "shop"}}
					failure = errors.Join(failure, p.Send(ctx, event.Event{Headers: headers, Body: body}))
				}
			}
			// AllocsPerRun changes GOMAXPROCS, which empties every pool, and then does
			// not count its first run.
			events := 2 * producer.DefaultMaxBytes / tc.body
			allocs := testing.AllocsPerRun(50, func() {
				sendMany(events)
				events = 1000
			})
			require.NoError(t, failure)
			require.LessOrEqual(t, allocs, tc.allocs)
		})
	}
}
