package producer_test

import (
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // a sync.Pool outlasts one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAMinuteWithEveryAgentDownIsBoundedAndLosesNothing(t *testing.T) {
	const maxBytes = 4 << 20
	for name, eventOf := range map[string]func(i int) event.Event{
		"standard":      func(int) event.Event { return standardEvent() },
		"empty":         func(int) event.Event { return event.Event{} },
		"tiny":          func(int) event.Event { return event.Event{Body: make([]byte, 4)} },
		"empty headers": func(int) event.Event { return event.Event{Headers: make(event.Headers, 500)} },
		"awkward sizes": func(i int) event.Event { return event.Event{Body: make([]byte, []int{4, 16_000, 65_537}[i%3])} },
		"a header cut from a large buffer": func(int) event.Event {
			return event.NewText(strings.Repeat("x", 4000), map[string]string{"k": strings.Repeat("v", 20_000)[:1]})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				agent, client := newFailoverPair(t)
				before := liveHeap()
				p := start(t, client, producer.Config{MaxBytes: maxBytes})

				accepted, began := 0, time.Now()
				for range 60 {
					for p.TrySend(withNumber(eventOf(accepted), accepted)) == nil {
						accepted++
					}
					time.Sleep(time.Second)
				}
				require.Equal(t, time.Minute, time.Since(began), "TrySend never waits")
				require.InDelta(t, maxBytes-40_000, p.Stats().BufferedBytes, 40_000)
				require.Less(t, liveHeap()-before, 2*maxBytes)

				require.NoError(t, agent.Start())
				require.NoError(t, p.Flush(t.Context()))
				events := agent.Events()
				require.Len(t, events, accepted)
				for i, e := range events {
					if len(e.Body) > 0 && int(binary.BigEndian.Uint32(e.Body)) != i {
						t.Fatalf("event %d is out of order", i)
					}
				}
			})
		})
	}
}

func withNumber(e event.Event, n int) event.Event {
	if len(e.Body) > 0 {
		binary.BigEndian.PutUint32(e.Body, uint32(n))
	}
	return e
}

// newFailoverPair returns a client of two stopped agents, and the second of them.
func newFailoverPair(t *testing.T) (*testserver.Server, rpcclient.RpcClient) {
	t.Helper()
	first, firstClient := newAgent(t)
	second, secondClient := newAgent(t)
	first.Stop()
	second.Stop()
	client, err := rpcclient.NewFailover([]rpcclient.RpcClient{firstClient, secondClient}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return second, client
}

func TestAnIdleProducerGivesItsMemoryBack(t *testing.T) {
	release := make(chan struct{})
	before := liveHeap()
	p := start(t, clientFunc(func(context.Context, []event.Event) error {
		<-release
		return nil
	}), producer.Config{})
	send(t, p, slices.Repeat([]event.Event{standardEvent()}, 35_000)...)
	require.Greater(t, liveHeap()-before, producer.DefaultMaxBytes/2)

	close(release)
	require.NoError(t, p.Flush(t.Context()))
	require.Less(t, liveHeap()-before, 256<<10)
}
