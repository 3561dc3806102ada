package rpcserver_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
)

// varied returns calls of about the same size whose events differ in shape, so
// that memory is reused and anything left over from the last call would show.
func varied() (calls []call) {
	for n := range 40 {
		events := make([]event.Event, 10+n%3)
		for i := range events {
			events[i].Body = []byte(strings.Repeat(string(rune('a'+n%26)), 100+i))
			for j := range (n + i) % 4 {
				events[i].Headers.Set(string(rune('k'+j)), string(events[i].Body[:j]))
			}
		}
		calls = append(calls, events)
	}
	return calls
}

func TestAHandlerKeepsItsEventsUnlessTheyAreReused(t *testing.T) {
	for name, reuse := range map[string]bool{"kept": false, "reused and cloned": true} {
		t.Run(name, func(t *testing.T) {
			forEachCodec(t, func(t *testing.T, codec wire.Codec) {
				t.Helper()
				var sent, kept []event.Event
				p := serve(t, &rpcserver.Server{ReuseEvents: reuse, Handler: handlerFunc(func(events call) error {
					for _, e := range events {
						if reuse {
							e = e.Clone()
						}
						kept = append(kept, e)
					}
					return nil
				})}).connect(codec)
				for _, events := range varied() {
					require.Equal(t, "OK", p.call(events...).Status)
					sent = append(sent, events...)
				}
				require.Equal(t, wiretest.Plains(sent), wiretest.Plains(kept))
			})
		})
	}
}
